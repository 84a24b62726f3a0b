//! Removes local state that has gone unused.
//!
//! While a work tree exists, only what can be built again is removed. Its uncommitted locks, the copies of replaced
//! files and the evidence of runs stay.

use crate::platform;
use crate::repo::{ROOT_NOTE, Repo};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const UNUSED: Duration = DAY.saturating_mul(30);

/// The folders of a work tree's state that hold only caches and working copies.
const REBUILDABLE: [&str; 4] = ["cache", "harden", "prove", "trusted"];

/// Prunes, unless that was done within a day. Whatever cannot be removed is left for the next time.
pub fn daily() {
    let home = platform::state_home();
    let stamp = home.join("pruned");
    if age(&stamp).is_some_and(|age| age < DAY) || fs::write(&stamp, "").is_err() {
        return;
    }
    folders(&home.join("trees")).for_each(|state| prune_tree(&state));
    for session in folders(&home.join("sessions")) {
        if is_unused(&session) && folders(&session).all(|repository| is_unused(&repository)) {
            let _ = fs::remove_dir_all(session);
        }
    }
    // A runner that was killed leaves its receipts behind.
    for scratch in folders(&std::env::temp_dir()) {
        if crate::adapter::is_receipts_folder(&scratch) && is_unused(&scratch) {
            let _ = fs::remove_dir_all(scratch);
        }
    }
}

fn prune_tree(state: &Path) {
    let note = state.join(ROOT_NOTE);
    if !is_unused(state) || age(&note).is_some_and(|age| age < UNUSED) {
        let entries = fs::read_dir(state.join("cache/skipped")).into_iter().flatten().flatten();
        for entry in entries.map(|entry| entry.path()).filter(|entry| is_unused(entry)) {
            let _ = fs::remove_file(entry);
        }
    } else if fs::read_to_string(note).is_ok_and(|root| is_abandoned(state, Path::new(&root))) {
        let _ = fs::remove_dir_all(state);
    } else {
        for name in REBUILDABLE {
            let _ = fs::remove_dir_all(state.join(name));
        }
    }
}

/// Whether the work tree at `root` was deleted, or replaced by a new clone. One that cannot be reached may come back.
fn is_abandoned(state: &Path, root: &Path) -> bool {
    root.is_absolute() && root.try_exists().is_ok_and(|exists| !exists || Repo::copy_at(root).state_dirs()[0] != state)
}

/// The folders in `dir`, without links.
fn folders(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

fn age(path: &Path) -> Option<Duration> {
    Some(fs::symlink_metadata(path).ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

fn is_unused(path: &Path) -> bool {
    age(path).is_some_and(|age| age >= UNUSED)
}
