//! A working copy in which locked tests run with some files edited or reverted.

use super::Verifier;
use crate::copy::{self, Blobs, Copy, Origin, Purpose, Snapshot};
use crate::error::{Context, Result};
use crate::files::Edit;
use crate::locks::LockRef;
use crate::locks::verify::{Order, RunContext, Verified, run_locked};
use crate::stack::Confinement;
use forge_lock::store::{DECISIONS_DIR, LOCKS_DIR};
use std::fs::File;
use std::path::PathBuf;

pub struct TrustedCopy<'a> {
    verifier: &'a Verifier<'a>,
    dir: PathBuf,
    snapshot: Snapshot,
    copy: Copy,
    /// It has the files that copies usually lack, and so must not outlive the run.
    has_everything: bool,
    /// The copy's code is imported ahead of an installed one.
    pub prefers_the_tree: bool,
    pub order: Order,
    _guards: (File, tempfile::TempDir),
}

impl<'a> TrustedCopy<'a> {
    pub fn new(verifier: &'a Verifier<'a>) -> Result<Self> {
        verifier.progress.update("copying the tree");
        let dir = verifier.repo.work_dir().join("trusted");
        let turn = copy::wait_for_turn(&dir)?;
        let scratch = tempfile::tempdir_in(&dir).cannot(|| format!("write {}", dir.display()))?;
        let (snapshot, copy) = open(verifier, &dir, &Blobs(scratch.path().to_owned()), None)?;
        Ok(Self {
            verifier,
            dir,
            snapshot,
            copy,
            has_everything: false,
            prefers_the_tree: false,
            order: Order::Usual,
            _guards: (turn, scratch),
        })
    }

    /// Gives the copy the ignored files that it lacks, and says whether there were any. The tests are the user's own.
    pub fn take_everything(&mut self) -> Result<bool> {
        let lacking: Vec<String> = self.copy.origin.left_out().map(|path| globset::escape(path)).collect();
        if self.has_everything || lacking.is_empty() {
            return Ok(false);
        }
        self.has_everything = true;
        (self.snapshot, self.copy) = open(self.verifier, &self.dir, &self.copy.blobs().clone(), Some(lacking))?;
        Ok(true)
    }

    pub fn run(&self, edits: &[Edit], locks: &[LockRef]) -> Result<Verified> {
        let Verifier { inspection, context, progress, .. } = self.verifier;
        let mut snapshot = self.snapshot.clone();
        snapshot.edit(edits, self.copy.blobs())?;
        let tree = self.copy.sync(&snapshot)?;
        let in_copy = self.copy.context(self.dir.join("cache"), Confinement::default());
        let context = RunContext {
            shell_command: context.shell_command,
            committed: context.committed.clone(),
            has_fewer_cases: true,
            deadline: context.deadline,
            prefers_the_tree: self.prefers_the_tree,
            order: self.order,
            ..in_copy
        };
        let mut run = run_locked(&tree, &inspection.ledger.store, locks, &context, progress)?;
        // A runner that cannot even be started gives a finding and no result.
        let heard = run.with(|_| true);
        let silent = locks.iter().filter(|lock_ref| lock_ref.is_test() && !heard.contains(&lock_ref.id()));
        run.results.extend(silent.map(|lock_ref| lock_ref.not_run("its runner did not start")));
        run.log.extend(run.findings.iter().filter(|it| it.is_error()).map(|it| format!("{}\n", it.title)));
        Ok(run)
    }
}

impl Drop for TrustedCopy<'_> {
    fn drop(&mut self) {
        if self.has_everything {
            let _ = std::fs::remove_dir_all(&self.copy.folder);
        }
    }
}

fn open(
    verifier: &Verifier<'_>,
    dir: &std::path::Path,
    blobs: &Blobs,
    more: Option<Vec<String>>,
) -> Result<(Snapshot, Copy)> {
    let mut snapshot = copy::checkpoint(verifier.repo, more.as_deref().unwrap_or_default(), blobs)?;
    let origin = Origin::new(&verifier.repo.root, &snapshot, blobs, more.is_some())?;
    // The guards in the copy would object to the edits.
    snapshot.0.retain(|path, _| ![LOCKS_DIR, DECISIONS_DIR].contains(&crate::paths::parent(path)));
    let copy = Copy::new(&dir.join("copy"), &origin, Purpose::WithoutLocks)?;
    copy.forget_surroundings();
    Ok((snapshot, copy))
}
