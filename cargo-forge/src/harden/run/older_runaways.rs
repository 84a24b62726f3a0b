//! Tests that were locked before this run, and never end or take their runner down. No suite can run with them.

use super::Run;
use crate::copy::Snapshot;
use crate::error::{Exit, Result};
use crate::files::Edit;
use crate::harden::gate::STILL_PENDING;
use crate::harden::test_file;
use crate::locks::Sealed;
use crate::locks::verify::{self, Verified};
use crate::report::{Finding, Place, TestResult, Verdict};
use crate::tree::Tree;
use std::collections::BTreeSet;
use std::time::Instant;

impl Run<'_> {
    /// The first run of the locked tests has the gate's time limit. What that leaves in doubt is run file by file.
    pub(super) fn find_older_runaways(&mut self) -> Result<()> {
        let (tree, context, started) = (self.work.sync(&self.state.current)?, self.context(), Instant::now());
        let mut tests =
            verify::run_locked(&tree, &self.store, &self.locks_in_play(), &context, &self.progress)?.results;
        // Some runners give up on a test before the limit, and report it as failed.
        let was_slow = context.confinement.time.is_some_and(|limit| started.elapsed() > limit / 2);
        tests.retain(|test| match test.outcome {
            Verdict::Passed | Verdict::NotHere => false,
            Verdict::NotRun | Verdict::KnownFailure => true,
            _ => was_slow || test.detail.contains(STILL_PENDING),
        });
        self.state.older_runaways = self.those_that_end_the_run(&self.state.current, &tests)?;
        Ok(())
    }

    /// Those that `work` has not cured.
    pub(super) fn older_runaways(&self, work: &Snapshot) -> Result<Vec<TestResult>> {
        let known = &self.state.older_runaways;
        if *work == self.state.current { Ok(known.clone()) } else { self.those_that_end_the_run(work, known) }
    }

    fn those_that_end_the_run(&self, work: &Snapshot, tests: &[TestResult]) -> Result<Vec<TestResult>> {
        let mut runaways = Vec::new();
        for sealed in self.files_of(&self.work.sync(work)?, tests) {
            self.progress.update(&format!("checking that the tests of {} end", sealed.file));
            let with_result = |own| Some((own, tests.iter().find(|test| test.id == sealed.id(own))?));
            let (own, results): (Vec<_>, Vec<_>) = sealed.seal.tests.iter().filter_map(with_result).unzip();
            for (test, failure) in results.into_iter().zip(self.gate().runaways(work, &sealed, &own)?) {
                let outcome = if test.outcome == Verdict::KnownFailure { test.outcome } else { Verdict::Failed };
                let detail = |failure| self.isolation.redact(&format!("{failure}\ngive any run of it a time limit"));
                runaways.extend(failure.map(|failure| TestResult { outcome, detail: detail(failure), ..test.clone() }));
            }
        }
        Ok(runaways)
    }

    /// `work` without `runaways`. The other tests of their files stay.
    pub(super) fn without_older_runaways(&self, work: &Snapshot, runaways: &[TestResult]) -> Result<Snapshot> {
        let mut snapshot = work.clone();
        if runaways.is_empty() {
            return Ok(snapshot);
        }
        let tree = self.work.sync(work)?;
        for sealed in self.files_of(&tree, runaways) {
            let (file, project) = (&sealed.file, &sealed.project);
            let stays = |name: &str| runaways.iter().all(|test| test.id != format!("{file}::{name}"));
            // Some runners fail on a file that has no test.
            let edit = match sealed.seal.tests.iter().any(|test| stays(&test.name)) {
                true => Some(Edit::write(file, test_file::retain(&sealed, &work.text(file, &self.blobs)?, stays))),
                false => project.stack.hide_tests(&tree, &project.dir, file)?,
            };
            snapshot.edit(edit.as_slice(), &self.blobs)?;
            self.take_out_locks(&mut snapshot, file);
        }
        Ok(snapshot)
    }

    pub(super) fn report_older_runaways(&self, runaways: &[TestResult], locked: &mut Verified) {
        for test in runaways.iter().filter(|test| test.outcome == Verdict::Failed) {
            let finding = Finding::new("run/failed", Exit::Failing, format!("locked test `{}` ends any run", test.id));
            let finding = finding.at(Place::file(file_of(test))).about(test.id.clone()).evidence(&test.detail);
            locked
                .findings
                .push(finding.remedy("fix the code under test; if it is only slow, raise `test-time-limit`"));
        }
        locked.results.extend_from_slice(runaways);
    }

    /// A file that cannot be sealed breaks its lock, which is reported elsewhere.
    fn files_of(&self, tree: &Tree, tests: &[TestResult]) -> Vec<Sealed> {
        let (files, locks): (BTreeSet<&str>, _) = (tests.iter().map(file_of).collect(), self.locks_in_play());
        let seal = |file| Sealed::for_record(tree, locks.iter().find(|lock| lock.record().file == file)?.record()).ok();
        files.into_iter().filter_map(seal).collect()
    }
}

pub(super) fn file_of(test: &TestResult) -> &str {
    test.id.split_once("::").map_or("", |(file, _)| file)
}
