//! How the project fares before any lane has started, and whether the copies can be trusted to show it.

use super::Run;
use super::results::Results;
use crate::copy::compare::{self, Comparison};
use crate::copy::{Origin, Purpose, is_a_lock_file};
use crate::error::{Error, Result};
use crate::locks::verify::{self, RunContext};
use crate::report::{Finding, Verdict, count, some_of, tail};
use crate::stack::Version;
use crate::tree::Tree;

impl Run<'_> {
    pub(super) fn take_baseline(&mut self) -> Result<()> {
        self.require_supported_runners()?;
        self.record_lock_files_of_the_wiring()?;
        self.find_older_runaways()?;
        while let Some(shortfall) = self.compare_with_the_users_tree()? {
            if self.state.copies_whole_tree {
                return Err(shortfall);
            }
            self.say("the project does worse in a copy; trying one with the large ignored folders");
            self.state.copies_whole_tree = true;
            self.origin = Origin::new(&self.repo.root, &self.state.checkpoint, &self.blobs, true)?;
            (self.work, self.results) = (self.copy("work", Purpose::Testing)?, None);
        }
        self.note_older_results()
    }

    /// A runner that is missing is reported when it is needed.
    fn require_supported_runners(&self) -> Result<()> {
        let (tree, context) = (Tree::open(&self.work.root), self.context());
        self.projects.iter().try_for_each(|project| {
            let versions = project.stack.versions(&context.session(&tree, project, &[])?);
            versions.iter().flatten().try_for_each(Version::require_supported)
        })
    }

    /// Wiring may add a dependency, and what that does to a lock file is no lane's work.
    fn record_lock_files_of_the_wiring(&mut self) -> Result<()> {
        if self.state.wiring.is_empty() || !self.state.current.0.keys().any(|path| is_a_lock_file(path)) {
            return Ok(());
        }
        self.refresh_lock_files(&self.work.sync(&self.state.current)?)?;
        let (wired, state) = (self.work.with_present_lock_files(&self.state.current)?, &mut self.state);
        state.wiring.extend(state.current.differences(&wired));
        (state.built, state.attacked, state.current) = (wired.clone(), wired.clone(), wired);
        Ok(())
    }

    /// The way in which the copy is worse, if it is.
    fn compare_with_the_users_tree(&mut self) -> Result<Option<Error>> {
        self.results()?;
        let runaways = &self.state.older_runaways;
        // The user's tree still has those, so only a limit ends its suite.
        let context = self.context_after(self.results.as_ref().filter(|_| !runaways.is_empty()));
        let work = self.without_older_runaways(&self.state.current, runaways)?;
        let (mut warnings, mut needs_more) = (Vec::new(), false);
        for (project, (_, suite)) in self.projects.iter().zip(self.results.iter().flat_map(|it| &it.suites)) {
            self.work.sync(&work)?;
            match compare::with_origin(&self.work, &context, project, suite, &self.progress)? {
                Comparison::Worse(shortfall) => return Ok(Some(shortfall)),
                Comparison::Same => warnings.extend(suite.broken.as_ref().map(|reason| {
                    let title = format!("the suite of {project} does not run to its end, in your tree either");
                    Finding::warning("harden/broken-suite", title).evidence(tail(reason, 10))
                })),
                Comparison::SomeNeedMoreThanTheSandbox(tests) => {
                    let title = format!(
                        "{} of {project} failed only in the sandbox, and so checked no work",
                        count(tests.len(), "test")
                    );
                    let remedy = "run your suite after you have applied the result";
                    warnings.push(
                        Finding::warning("harden/beyond-the-sandbox", title)
                            .evidence(some_of(&tests, 10))
                            .remedy(remedy),
                    );
                    needs_more = true;
                }
            }
        }
        let gates = self.results.as_ref().map_or(&[][..], |results| &results.gates);
        if let Some(shortfall) = compare::gates_with_origin(&self.work, &context, &self.config, gates, &self.progress)?
        {
            return Ok(Some(shortfall));
        }
        warnings.iter().for_each(|warning| self.say(&format!("warning: {}", warning.title)));
        let beyond_the_sandbox = if needs_more { self.locks_beyond_the_sandbox(context)? } else { Vec::new() };
        (self.state.warnings, self.state.beyond_the_sandbox) = (warnings, beyond_the_sandbox);
        if !self.state.beyond_the_sandbox.is_empty() {
            self.results = None;
        }
        Ok(None)
    }

    /// The locked tests that fail in the sandbox and pass outside it. No lane has touched the code yet.
    fn locks_beyond_the_sandbox(&self, mut context: RunContext<'_>) -> Result<Vec<String>> {
        let passing = self.results.as_ref().map(|results| results.passing()).unwrap_or_default();
        let mut locks = self.locks_in_play();
        locks.retain(|lock| {
            !passing.contains(&lock.id()) && self.state.older_runaways.iter().all(|it| it.id != lock.id())
        });
        (context.confinement.sandbox, context.confinement.memory_bytes) = (None, None);
        let open =
            verify::run_locked(&self.work.sync(&self.state.current)?, &self.store, &locks, &context, &self.progress)?;
        Ok(open.results.into_iter().filter(|test| test.outcome == Verdict::Passed).map(|test| test.id).collect())
    }

    /// Keeps what the present results say of the tests that were locked before this run.
    pub(super) fn note_older_results(&mut self) -> Result<()> {
        self.results()?;
        let Some(Results { locked, older_runaways, .. }) = &self.results else { return Ok(()) };
        self.state.older_runaways.clone_from(older_runaways);
        let is_own = |test: &String| self.state.findings.iter().any(|finding| finding.tests.contains(test));
        let mut results = locked.results.clone();
        results.retain(|test| !is_own(&test.id) && !matches!(test.outcome, Verdict::Passed | Verdict::NotHere));
        results.iter_mut().for_each(|test| test.detail = self.isolation.redact(&test.detail));
        let mut failures = locked.findings.clone();
        failures.retain(|failure| failure.tests.is_empty() || !failure.tests.iter().all(is_own));
        for evidence in failures.iter_mut().filter_map(|failure| failure.evidence.as_mut()) {
            *evidence = self.isolation.redact(evidence);
        }
        (self.state.older_results, self.state.older_failures) = (results, failures);
        Ok(())
    }
}
