//! Detects a locked test that fails only because `verify` left out unlocked tests that it depends on.

use super::Verifier;
use crate::error::Result;
use crate::locks::verify::Verified;
use crate::locks::{LockRef, Project, Sealed, receipts};
use crate::report::{Verdict, some_of};
use crate::stack::LockedTest;
use std::collections::{BTreeMap, HashSet};

impl Verifier<'_> {
    /// Runs each failed test again with the unlocked tests above it in its file, and says so where it then passes.
    pub(super) fn explain_order(&self, locks: &[LockRef], run: &mut Verified) -> Result<()> {
        let (tree, failed) = (&self.inspection.tree, run.with(|outcome| outcome == Verdict::Failed));
        let wanted: HashSet<String> = locks.iter().map(LockRef::id).collect();
        let files: BTreeMap<&str, &LockRef> = locks
            .iter()
            .filter(|lock_ref| failed.contains(&lock_ref.id()))
            .map(|lock_ref| (&*lock_ref.record().file, lock_ref))
            .collect();
        for (file, lock_ref) in files {
            let project = Project::of(lock_ref.record())?;
            let sealed = Sealed::new(tree, &project, file)?;
            let mut tests: Vec<LockedTest> = sealed.seal.tests.iter().map(|test| sealed.to_run(test)).collect();
            tests.truncate(tests.iter().rposition(|test| failed.contains(&test.id)).map_or(0, |last| last + 1));
            let others: Vec<String> =
                tests.iter().map(|test| test.id.clone()).filter(|id| !wanted.contains(id)).collect();
            if others.is_empty() || project.stack.runs_whole_files() {
                continue;
            }
            let together = project.stack.run(&self.context.session(tree, &project, &tests)?)?;
            let results = receipts::results(project.stack.name(), &tests, &together.receipts, true);
            let passes = |id: &String| results.iter().any(|it| it.id == *id && it.outcome == Verdict::Passed);
            for finding in
                run.findings.iter_mut().filter(|it| it.rule == receipts::FAILED && it.tests.iter().any(passes))
            {
                finding.notes.push(format!("it passes after these unlocked tests:\n{}", some_of(&others, 5)));
                finding.remedy = "lock those too, or have a person make the test set up what it needs".to_owned();
            }
        }
        Ok(())
    }
}
