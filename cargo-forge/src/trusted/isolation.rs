//! Runs a test that has turned green alone and in another order, to detect a pass that depends on shared state.

use super::Verifier;
use super::outcomes::Outcomes;
use super::trusted_copy::TrustedCopy;
use crate::audit::state::{self, State};
use crate::audit::{self, ChangedFile};
use crate::error::{Exit, Result};
use crate::files::Edit;
use crate::git::Git;
use crate::locks::LockRef;
use crate::locks::verify::{Order, RunContext, Verified, run_locked};
use crate::report::{Finding, TestResult, Verdict, count, tail};
use crate::roles::{Role, Roles};
use regex::Regex;
use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// For running tests alone, besides what the run itself took.
const TIME: Duration = Duration::from_secs(30);

/// Addresses, times, and the numbers of threads and of scratch folders.
static NOISE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"0x[0-9a-f]+|\(\d{3,}\)|[\d.]+ ?m?s\b|\S*/\S+").expect("the pattern is valid"));

/// The change to the implementation.
struct Change<'a> {
    verifier: &'a Verifier<'a>,
    /// The edits that revert that change.
    reverts: Vec<Edit>,
    states: Vec<State>,
    trusted_copy: Option<TrustedCopy<'a>>,
}

impl<'a> Change<'a> {
    fn since(verifier: &'a Verifier<'a>, git: &Git, commit: &str) -> Result<Self> {
        let (tree, roles) = (&verifier.inspection.tree, Roles::of_tree(&verifier.inspection.tree)?);
        let mut files = audit::since(git, tree, Some(commit))?;
        files.retain(|file| roles.of(&file.path) == Role::Implementation && !file.is_opaque);
        let revert =
            |file: &ChangedFile| Edit { path: file.path.clone(), content: file.before.clone().map(String::into_bytes) };
        Ok(Self {
            verifier,
            reverts: files.iter().map(revert).collect(),
            states: state::written_by(&files, &roles),
            trusted_copy: None,
        })
    }

    fn run_before(&mut self, locks: &[LockRef], order: Order) -> Result<Verified> {
        let trusted_copy = match &mut self.trusted_copy {
            Some(trusted_copy) => trusted_copy,
            none => none.insert(TrustedCopy::new(self.verifier)?),
        };
        (trusted_copy.prefers_the_tree, trusted_copy.order) = (true, order);
        trusted_copy.run(&self.reverts, locks)
    }
}

impl Verifier<'_> {
    /// `run` has the results of `locks`, and `took` is how long it lasted.
    pub(super) fn require_isolation(&self, locks: &[LockRef], run: &mut Verified, took: Duration) -> Result<()> {
        let ledger = &self.inspection.ledger;
        let Some((git, commit)) = self.repo.git.as_ref().zip(ledger.commit()) else { return Ok(()) };
        let (remembered, key) = (Outcomes::load(self.repo, commit), Outcomes::key);
        let mut outcomes = remembered.clone();
        let those = |ids: HashSet<String>| {
            Vec::from_iter(locks.iter().filter(|lock_ref| ids.contains(&lock_ref.id())).cloned())
        };
        let passed = those(run.with(|outcome| outcome == Verdict::Passed));
        for lock_ref in those(run.with(|outcome| matches!(outcome, Verdict::Failed | Verdict::NotRun))) {
            outcomes.red.insert(key(&lock_ref), commit.to_owned());
        }
        let (mut turned, mut unknown): (Vec<LockRef>, Vec<LockRef>) =
            passed.iter().cloned().partition(|lock_ref| outcomes.red.contains_key(&key(lock_ref)));
        // Local state can ask for more runs under `--base`, but not for fewer.
        unknown.retain(|lock_ref| ledger.base.is_some() || !outcomes.green.contains(&key(lock_ref)));
        if !turned.is_empty() || !unknown.is_empty() {
            let when_red = turned
                .first()
                .filter(|_| ledger.base.is_none())
                .and_then(|lock_ref| git.commit_of(&outcomes.red[&key(lock_ref)]));
            let mut change = Change::since(self, git, when_red.as_deref().unwrap_or(commit))?;
            let is_of_this_commit = when_red.is_none_or(|then| then == commit);
            let green = match change.states.iter().any(|state| state.is_shared) && !unknown.is_empty() {
                true => change.run_before(&unknown, Order::Usual)?.with(|outcome| outcome == Verdict::Passed),
                false if change.reverts.is_empty() => unknown.iter().map(LockRef::id).collect(),
                false => {
                    unknown.clear();
                    HashSet::new()
                }
            };
            let (green, red): (Vec<LockRef>, Vec<LockRef>) =
                unknown.into_iter().partition(|lock_ref| green.contains(&lock_ref.id()));
            outcomes.green.extend(green.iter().filter(|_| is_of_this_commit).map(key));
            turned.extend(red);
            let findings = self.try_apart(&mut change, &turned, &passed, Instant::now() + TIME + took)?;
            if Finding::worst(&findings) == Exit::Good {
                turned.iter().for_each(|lock_ref| drop(outcomes.red.remove(&key(lock_ref))));
            }
            for finding in findings.iter().filter(|finding| finding.exit == Exit::Tampered) {
                for result in run.results.iter_mut().filter(|result| finding.tests.contains(&result.id)) {
                    (result.outcome, result.detail) = (Verdict::Tampered, finding.title.clone());
                }
            }
            run.findings.extend(findings);
        }
        if outcomes != remembered {
            outcomes.save(self.repo);
        }
        Ok(())
    }

    fn try_apart(
        &self,
        change: &mut Change<'_>,
        turned: &[LockRef],
        passed: &[LockRef],
        deadline: Instant,
    ) -> Result<Vec<Finding>> {
        let ids: HashSet<String> = turned.iter().map(LockRef::id).collect();
        let files: HashSet<&str> = turned.iter().map(|lock_ref| &*lock_ref.record().file).collect();
        let projects: HashSet<_> = turned.iter().map(LockRef::project_key).collect();
        let is_beside = |lock_ref: &&LockRef| files.contains(&*lock_ref.record().file);
        let has_state = change.states.iter().any(|state| state.is_new);
        let together: Vec<LockRef> = passed
            .iter()
            .filter(|it| is_beside(it) || has_state && projects.contains(&it.project_key()))
            .cloned()
            .collect();
        // New state may just as well make an older test depend on the one that has turned.
        let neighbours =
            passed.iter().filter(|lock_ref| has_state && is_beside(lock_ref) && !ids.contains(&lock_ref.id()));
        let alone = turned.iter().chain(neighbours).map(|lock_ref| (std::slice::from_ref(lock_ref), Order::Alone));
        let has_an_order = together.len() > 1 || together.iter().any(|lock_ref| lock_ref.lock().cases != 1);
        let mut findings = Vec::new();
        for (done, (locks, order)) in
            has_an_order.then_some((&together[..], Order::Reversed)).into_iter().chain(alone).enumerate()
        {
            if Instant::now() > deadline {
                let left = turned.len().saturating_sub(done.saturating_sub(1));
                let title = format!("there was no time to run alone {} that turned green", count(left, "locked test"));
                findings.extend(
                    (left > 0)
                        .then(|| Finding::warning("run/not-isolated", title).remedy("name fewer tests to `verify`")),
                );
                break;
            }
            let Some(failed) = self.fails_twice(locks, order)? else { continue };
            let mut before = |locks, order| {
                Ok::<_, crate::error::Error>(
                    change.run_before(locks, order)?.results.into_iter().find(|it| it.id == failed.id),
                )
            };
            let [usual, apart] = [before(&together, Order::Usual)?, before(locks, order)?].map(|result| {
                result.map(|it| {
                    (
                        it.outcome,
                        if it.outcome == Verdict::Failed {
                            NOISE.replace_all(&it.detail, "").into_owned()
                        } else {
                            String::new()
                        },
                    )
                })
            });
            // If its result alone also differed before the change, it has always depended on the others.
            if usual == apart {
                let was_green = usual.is_some_and(|(outcome, _)| outcome == Verdict::Passed);
                let cause = change.states.first().filter(|state| was_green || state.is_new && state.is_shared);
                findings.push(finding(&failed, order, cause));
                if cause.is_some() {
                    return Ok(findings.split_off(findings.len() - 1));
                }
            }
        }
        findings.dedup_by(|later, first| later.tests == first.tests);
        Ok(findings)
    }

    /// A test that fails once may be flaky.
    fn fails_twice(&self, locks: &[LockRef], order: Order) -> Result<Option<TestResult>> {
        let context = RunContext { order, ..self.context.clone() };
        let run = || run_locked(&self.inspection.tree, &self.inspection.ledger.store, locks, &context, self.progress);
        let failed = run()?.with(|outcome| outcome == Verdict::Failed);
        let again = if failed.is_empty() { Vec::new() } else { run()?.results };
        Ok(again.into_iter().find(|it| it.outcome == Verdict::Failed && failed.contains(&it.id)))
    }
}

fn finding(failed: &TestResult, order: Order, cause: Option<&State>) -> Finding {
    let how = if order == Order::Alone { "when it is run again, alone" } else { "in another order" };
    let finding = match cause {
        Some(state) => Finding::new("cheat/depends-on-state", Exit::Tampered, format!("a locked test passed, and fails {how}, with state that this change adds"))
            .at(state.place.clone())
            .note(format!("`{}` lasts from one call to the next", crate::secrets::masked(&state.name)))
            .remedy("make the answer depend on the input alone; if tests contradict each other, or need each other, say so with `cargo forge dispute`"),
        None => Finding::warning("run/depends-on-order", format!("a locked test passed, and fails {how}")).remedy("check whether the code or the test keeps state"),
    };
    Finding { tests: vec![failed.id.clone()], ..finding.evidence(tail(&failed.detail, 12)) }
}
