//! Checks that a locked test which is skipped now was also skipped before the change.

use super::Verifier;
use super::trusted_copy::TrustedCopy;
use crate::error::{Exit, Result};
use crate::files::Edit;
use crate::locks::verify::Verified;
use crate::locks::{LockRef, Project, Version};
use crate::report::{Finding, Place, TestResult, Verdict, count, some_of};
use crate::roles::{Role, Roles};
use crate::trust::Inspection;
use forge_lock::Hasher;
use forge_lock::store::{DecisionKind, FORGE_DIR};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

impl Verifier<'_> {
    /// Findings for the tests of `run` that were skipped, wholly or in part, and that ran at the base or when they were locked.
    pub(super) fn newly_skipped(&self, locks: &[LockRef], run: &Verified) -> Result<Vec<Finding>> {
        let Inspection { tree, ledger, .. } = self.inspection;
        let is_skipped =
            |it: &&TestResult| it.outcome == Verdict::NotHere || it.outcome == Verdict::Passed && it.skipped_cases > 0;
        let skipped: HashMap<&str, &TestResult> =
            run.results.iter().filter(is_skipped).map(|it| (&*it.id, it)).collect();
        let mut versions: HashMap<String, Option<Arc<Version>>> = HashMap::new();
        let mut groups: BTreeMap<usize, (Arc<Version>, Vec<LockRef>)> = BTreeMap::new();
        for (lock_ref, origin) in
            ledger.with_origins(locks.iter().filter(|lock_ref| skipped.contains_key(&*lock_ref.id())))
        {
            let when_locked = || ledger.texts.where_made(tree, &origin.stored).filter(|_| ledger.base.is_none());
            let version = versions.entry(origin.stored.name.clone());
            if let Some(version) =
                version.or_insert_with(|| when_locked().or_else(|| ledger.trusted_version(tree, &origin)))
            {
                groups
                    .entry(Arc::as_ptr(version).addr())
                    .or_insert_with(|| (Arc::clone(version), Vec::new()))
                    .1
                    .push(lock_ref.clone());
            }
        }
        let mut findings = Vec::new();
        for (version, locks) in groups.into_values() {
            findings.extend(self.compare_with(&version, locks, &skipped)?);
        }
        Ok(findings)
    }

    fn compare_with(
        &self,
        version: &Version,
        mut locks: Vec<LockRef>,
        now: &HashMap<&str, &TestResult>,
    ) -> Result<Option<Finding>> {
        let (tree, roles) = (&self.inspection.tree, Roles::of_tree(&self.inspection.tree)?);
        let mut reverts = Vec::new();
        let decisions = self.inspection.ledger.store.decisions.values().filter(|it| it.kind == DecisionKind::Approve);
        let approved: HashSet<&String> = decisions.flat_map(|it| it.parts()).map(|part| &part.file).collect();
        let counts = |file: &&String| {
            crate::paths::below(FORGE_DIR, file).is_none() && !file.ends_with(".md") && !approved.contains(file)
        };
        for file in version.tree.overlaid().filter(counts) {
            let old = version.tree.bytes(file).ok().flatten();
            if old != tree.bytes(file).ok().flatten() {
                reverts.push(Edit { path: file.clone(), content: old.map(|bytes| bytes.to_vec()) });
            }
        }
        let is_of_the_code = |edit: &&Edit| roles.within("", &edit.path) != Role::Test;
        let of_the_code: Vec<Edit> = reverts.iter().filter(is_of_the_code).cloned().collect();
        // Without a base, what was once seen to be skipped then too is not tried again.
        let skip_marker = |lock_ref: &LockRef| {
            let key = Hasher::new()
                .digest(lock_ref.digest())
                .field(now[&*lock_ref.id()].skipped_cases.to_le_bytes())
                .finish();
            Some(self.repo.state_dir().join("cache/skipped").join(key.prefix(24)))
                .filter(|_| self.inspection.ledger.base.is_none())
        };
        locks.retain(|lock_ref| {
            let may_switch_off = |project: Project| {
                let condition = &lock_ref.lock().condition;
                reverts.iter().any(|edit| project.stack.may_switch_off(condition, &edit.path))
            };
            Project::of(lock_ref.record()).is_ok_and(may_switch_off)
                && !skip_marker(lock_ref).is_some_and(|file| file.exists())
        });
        if locks.is_empty() {
            return Ok(None);
        }
        let mut trusted_copy = TrustedCopy::new(self)?;
        trusted_copy.prefers_the_tree = true;
        let by_id: HashMap<String, &LockRef> = locks.iter().map(|lock_ref| (lock_ref.id(), lock_ref)).collect();
        let has_run = |then: &&TestResult| {
            let (now, condition) = (now[&*then.id], &by_id[&then.id].lock().condition);
            // A test that is expected to fail may pass by chance.
            let may_fail = ["xfail", "expectedFailure", "pending", "todo"].iter().any(|word| condition.contains(word));
            (then.outcome == Verdict::Failed || then.outcome == Verdict::Passed && !may_fail)
                && (now.outcome == Verdict::NotHere || now.skipped_cases > then.skipped_cases)
        };
        let mut edits = if of_the_code.is_empty() { &reverts } else { &of_the_code };
        let mut then = trusted_copy.run(edits, &locks)?;
        // An addition on the test side may have done it, or the tests need something that only the present code has.
        if !then.results.iter().any(|it| has_run(&it)) && *edits != reverts {
            edits = &reverts;
            then = trusted_copy.run(edits, &locks)?;
        }
        let mut switched_off: Vec<&TestResult> = then.results.iter().filter(has_run).collect();
        if !switched_off.is_empty() {
            // The copy itself may be what differs, as when a test is skipped for want of an ignored file.
            let control = trusted_copy.run(&[], &locks)?;
            let is_as_at_home =
                |it: &TestResult| (it.outcome, it.skipped_cases) == (now[&*it.id].outcome, now[&*it.id].skipped_cases);
            switched_off.retain(|then| control.results.iter().any(|it| it.id == then.id && is_as_at_home(it)));
        }
        for result in
            then.results.iter().filter(|it| !has_run(it) && matches!(it.outcome, Verdict::NotHere | Verdict::Passed))
        {
            let _ = skip_marker(by_id[&result.id]).map(|file| crate::files::write(&file, b""));
        }
        let Some(first) = switched_off.first() else { return Ok(None) };
        let is_unexplained = switched_off.iter().any(|it| by_id[&it.id].lock().condition.is_empty());
        let title = format!("{} ran before, and this change has it skipped", count(switched_off.len(), "locked test"));
        let files: Vec<String> = edits.iter().map(|edit| edit.path.clone()).collect();
        let finding =
            Finding::new("run/switched-off", if is_unexplained { Exit::Tampered } else { Exit::Failing }, title)
                .at(Place::file(&by_id[&first.id].record().file))
                .evidence(&now[&*first.id].detail)
                .note(format!("it runs with these files as they were: {}", some_of(&files, 10).replace('\n', ", ")))
                .remedy("make the test run and pass; if what it tests is gone, a person runs `cargo forge unlock ID`");
        Ok(Some(Finding { tests: switched_off.iter().map(|it| it.id.clone()).collect(), ..finding }))
    }
}
