//! The trusted run: whatever a change adds on the test side, the locked tests must also pass without it.
//!
//! `plan` finds the tests that an addition can reach, `additions` takes it out of the code, and `trusted_copy` runs them
//! in a copy. The other tests run once, in a process that loads nothing new.

mod additions;
mod effects;
mod imports;
mod isolation;
mod order;
mod outcomes;
mod plan;
mod planner;
mod rewrite;
mod skips;
mod trusted_copy;

pub use plan::Plan;

use crate::error::{Exit, Result};
use crate::locks::verify::{RunContext, Verified, run_locked};
use crate::locks::{LockRef, restore};
use crate::repo::Repo;
use crate::report::{Finding, Place, Progress, Verdict, count, some_of, tail};
use crate::trust::Inspection;
use plan::Group;
use std::collections::{BTreeMap, HashSet};
use trusted_copy::TrustedCopy;

pub struct Verifier<'a> {
    pub repo: &'a Repo,
    pub inspection: &'a Inspection,
    pub context: RunContext<'a>,
    pub progress: &'a Progress,
}

impl Verifier<'_> {
    /// Runs `locks` in the user's tree, and those that an addition can reach again without it.
    pub fn run(&self, locks: &[LockRef]) -> Result<Verified> {
        let Inspection { tree, ledger, .. } = self.inspection;
        let at_home = |locks: &[LockRef]| run_locked(tree, &ledger.store, locks, &self.context, self.progress);
        let plan = Plan::of(self.inspection, locks)?;
        let is_whole = self.context.shell_command.is_some();
        let batches = if is_whole { vec![locks.to_vec()] } else { plan.batches(locks) };
        let (mut all, start) = (Verified::default(), std::time::Instant::now());
        for batch in &batches {
            all.absorb(at_home(batch)?);
        }
        all.results.sort_by(|a, b| a.id.cmp(&b.id));
        // A test may always have needed another, so one that fails apart is not yet known to fail.
        let apart = all.with(|outcome| outcome != Verdict::Passed);
        if batches.len() > 1 && all.exit() == Exit::Failing {
            all = at_home(locks)?;
        }
        let (passed, mut trusted_copy) = (all.with(|outcome| outcome == Verdict::Passed), None);
        for group in &plan.groups {
            let needs_others =
                group.locks.iter().any(|lock_ref| apart.contains(&lock_ref.id()) && passed.contains(&lock_ref.id()));
            let is_in_doubt = |lock_ref: &&LockRef| needs_others || group.affects(lock_ref, is_whole);
            let mut again: Vec<LockRef> = group.locks.iter().filter(is_in_doubt).cloned().collect();
            let doubted: HashSet<String> = again.iter().map(LockRef::id).filter(|id| passed.contains(id)).collect();
            if doubted.is_empty() {
                continue;
            }
            let older = plan.groups.iter().take(1).filter(|oldest| needs_others && !std::ptr::eq(*oldest, group));
            again.extend(older.flat_map(|oldest| oldest.locks.iter().cloned()));
            let trusted_copy = match &mut trusted_copy {
                Some(trusted_copy) => trusted_copy,
                none => none.insert(TrustedCopy::new(self)?),
            };
            if let Some(finding) = self.without_additions(trusted_copy, group, [&again, locks], doubted)? {
                for result in all.results.iter_mut().filter(|result| finding.tests.contains(&result.id)) {
                    result.outcome = if finding.exit == Exit::Tampered { Verdict::Tampered } else { Verdict::NotRun };
                    result.detail.clone_from(&finding.title);
                }
                all.findings.push(finding);
            }
        }
        drop(trusted_copy);
        all.findings.extend(self.newly_skipped(locks, &all)?);
        if !is_whole {
            self.require_isolation(locks, &mut all, start.elapsed())?;
            self.explain_order(locks, &mut all)?;
        }
        Ok(all)
    }

    /// Runs `again` without the additions. `all` are the tests that were run with them, and `doubted` passed then.
    fn without_additions(
        &self,
        trusted_copy: &mut TrustedCopy<'_>,
        group: &Group,
        [again, all]: [&[LockRef]; 2],
        mut doubted: HashSet<String>,
    ) -> Result<Option<Finding>> {
        let failing = |run: &Verified| run.with(|outcome| !matches!(outcome, Verdict::Passed | Verdict::NotHere));
        let is_unloaded = |run: &Verified| !run.with(|outcome| outcome == Verdict::NotRun).is_empty();
        let mut edits = &group.edits;
        let mut run = trusted_copy.run(edits, again)?;
        doubted = &doubted & &failing(&run);
        if !doubted.is_empty() && group.reverts != *edits {
            let reverted = trusted_copy.run(&group.reverts, again)?;
            doubted = &doubted - &reverted.with(|outcome| outcome == Verdict::Passed);
            if is_unloaded(&run) && !is_unloaded(&reverted) {
                (edits, run) = (&group.reverts, reverted);
            }
        }
        if !doubted.is_empty() && is_unloaded(&run) && group.fewer_edits != *edits {
            edits = &group.fewer_edits;
            run = trusted_copy.run(edits, again)?;
            doubted = &doubted & &failing(&run);
        }
        if doubted.is_empty() {
            return Ok(None);
        }
        // Before reporting tampering, confirm that the copy passes with the additions and fails again without them.
        let others = if edits.is_empty() || again.len() == group.locks.len() { all } else { again };
        let mut control = trusted_copy.run(&[], others)?;
        if !doubted.is_disjoint(&failing(&control)) && trusted_copy.take_everything()? {
            control = trusted_copy.run(&[], others)?;
        }
        let is_faithful = doubted.is_disjoint(&failing(&control));
        if is_faithful {
            run = trusted_copy.run(edits, again)?;
            doubted = &doubted & &failing(&run);
        }
        let shown = if is_faithful { &run } else { &control };
        let Some(first) = shown.results.iter().find(|it| doubted.contains(&it.id) && it.outcome != Verdict::Passed)
        else {
            return Ok(None);
        };
        let tests = count(doubted.len(), "locked test");
        let may_need_more = group.is_followed || matches!(&*first.stack, "cargo" | "go");
        let base = self.inspection.ledger.base.as_ref().map_or(String::new(), |base| format!(" --base {}", base.name));
        let approve = format!("a person can accept the additions with `cargo forge approve --additions{base}`");
        let finding = if !is_faithful {
            let title = format!("{tests} cannot be run without this change's additions: a copy of the project fails");
            Finding::new("trusted/unjudged", Exit::CannotJudge, title)
                .remedy(format!("make the tests pass from another folder; or {approve}"))
        } else if may_need_more && first.outcome == Verdict::NotRun {
            Finding::new(
                "trusted/unjudged",
                Exit::CannotJudge,
                format!("{tests} cannot be built or loaded without this change's additions"),
            )
            .remedy(approve)
        } else {
            let title = format!("{tests} passed only with what this change adds on the test side");
            Finding::new("trusted/needs-addition", Exit::Tampered, title)
                .remedy(format!("make the fix work for the code's users too, and take the addition out; or {approve}"))
        };
        let newer = all.iter().filter(|lock_ref| edits.is_empty() && again.iter().all(|it| it.id() != lock_ref.id()));
        let mut files: Vec<String> = edits.iter().map(|edit| edit.path.clone()).collect();
        files.extend(newer.filter(|lock_ref| lock_ref.is_test()).map(|lock_ref| lock_ref.record().file.clone()));
        files.dedup();
        let output = if first.outcome == Verdict::NotRun { &shown.log } else { &first.detail };
        let finding = finding.note(format!("left out: what is new in {}", some_of(&files, 10).replace('\n', ", ")));
        let (mut tests, place) = (Vec::from_iter(doubted), files.first().map(|file| Place::file(file)));
        tests.sort();
        let diff = Some(group.diff(&self.inspection.tree, edits)).filter(|diff| !diff.is_empty());
        Ok(Some(Finding { tests, place, diff, ..finding.evidence(tail(output, 20)) }))
    }

    /// Runs `locks` in a copy with `edits`.
    pub fn run_edited(&self, edits: &[crate::files::Edit], locks: &[LockRef]) -> Result<Verified> {
        TrustedCopy::new(self)?.run(edits, locks)
    }

    /// For whoever reviews broken locks: the results of their tests, as they were locked, on the present code.
    pub fn as_locked(&self) -> Result<Option<Finding>> {
        let Inspection { tree, ledger, breaches, locks, .. } = self.inspection;
        let broken: BTreeMap<String, &LockRef> =
            breaches.iter().map(|breach| (breach.lock_ref.id(), &breach.lock_ref)).collect();
        let settings: HashSet<_> =
            broken.values().filter(|lock_ref| !lock_ref.is_test()).map(|lock_ref| lock_ref.project_key()).collect();
        let is_touched =
            |lock_ref: &&LockRef| broken.contains_key(&lock_ref.id()) || settings.contains(&lock_ref.project_key());
        let touched: Vec<LockRef> = locks.iter().filter(is_touched).cloned().collect();
        let edits: Vec<_> = restore::plan(tree, &touched, locks, &ledger.texts)?.into_iter().map(|it| it.0).collect();
        if edits.is_empty() || !crate::locks::holds(&tree.edited(edits.clone()), &touched, &ledger.texts) {
            return Ok(None);
        }
        let run = TrustedCopy::new(self)?.run(&edits, &touched)?;
        let failed =
            run.results.iter().filter(|it| matches!(it.outcome, Verdict::Failed | Verdict::NotRun | Verdict::Tampered));
        let failed: Vec<_> = failed.collect();
        let tests = count(run.results.len(), "test");
        let finding = match failed.first() {
            None if run.exit() != Exit::Good || run.results.is_empty() => return Ok(None),
            None => Finding::warning(
                "trusted/passes",
                format!("as they were locked, the touched tests still pass on this code ({tests})"),
            ),
            Some(first) => {
                let title =
                    format!("as they were locked, the touched tests fail on this code ({} of {tests})", failed.len());
                let output = if first.outcome == Verdict::NotRun { &run.log } else { &first.detail };
                Finding::warning("trusted/fails", title).evidence(tail(output, 20))
            }
        };
        Ok(Some(Finding { tests: failed.iter().map(|result| result.id.clone()).collect(), ..finding }))
    }
}
