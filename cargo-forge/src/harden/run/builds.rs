//! Keeps builds from run to run: dependencies, the Breaker's engine, Go's standard library.
//!
//! A lane's code can write to the cache of the run that tests it. So a run with lanes works on a copy of the kept
//! builds, and hands its own back only before the first turn. A run with no lane works in them directly.

use crate::copy::{Copy, Origin, Purpose};
use crate::error::Result;
use crate::harden::state::{RunDir, Stage, State};
use crate::repo::Repo;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::Duration;

/// Builds of old versions pile up, so all start afresh after this long.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);
/// These serve only the copy in which they were made.
const NOT_SHARED: [&str; 2] = ["incremental", "bytecode"];

pub struct Builds {
    kept: PathBuf,
    /// Holds the run's `copies` and `cache`.
    dir: PathBuf,
    handed_back: Once,
    /// Held by a run that works in the kept folder.
    turn: Option<File>,
}

impl Builds {
    pub fn open(repo: &Repo, run: &RunDir, state: &State) -> Self {
        let kept = repo.work_dir().join("harden");
        let mut builds = Self { dir: run.path.clone(), handed_back: Once::new(), turn: None, kept };
        // Without a turn, or after a failed copy, the run only builds more.
        match builds.take_turn() {
            Some(turn) if !state.options.has_lanes() => (builds.dir, builds.turn) = (builds.kept.clone(), Some(turn)),
            Some(_turn) if state.stage == Stage::Baseline => _ = mirror(&builds.kept.join("cache"), &builds.cache()),
            _ => {}
        }
        if state.stage != Stage::Baseline {
            builds.handed_back.call_once(|| ());
        }
        builds
    }

    pub fn cache(&self) -> PathBuf {
        self.dir.join("cache")
    }

    pub fn copy(&self, name: &str, origin: &Arc<Origin>, purpose: Purpose) -> Result<Copy> {
        let copy = Copy::new(&self.dir.join("copies").join(name), origin, purpose)?;
        if self.turn.is_some() {
            copy.forget_surroundings();
        }
        Ok(copy)
    }

    /// To be called before any lane has a turn. Only the first call does anything.
    pub fn hand_back(&self) {
        self.handed_back.call_once(|| {
            if let Some(_turn) = self.take_turn() {
                let _ = mirror(&self.cache(), &self.kept.join("cache"));
            }
        });
    }

    fn take_turn(&self) -> Option<File> {
        fs::create_dir_all(&self.kept).ok()?;
        let turn = File::options().create(true).append(true).open(self.kept.join("mutex")).ok()?;
        turn.try_lock().ok()?;
        if turn.metadata().ok()?.modified().ok()?.elapsed().is_ok_and(|age| age > LIFETIME) {
            for folder in ["cache", "copies"] {
                let _ = fs::remove_dir_all(self.kept.join(folder));
            }
            turn.set_modified(std::time::SystemTime::now()).ok()?;
        }
        Some(turn)
    }
}

/// Copies the files that differ, with their times, by which build tools tell what is fresh.
fn mirror(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (meta, target) = (entry.metadata()?, to.join(entry.file_name()));
        let is_same = |other: fs::Metadata| (other.len(), other.modified().ok()) == (meta.len(), meta.modified().ok());
        if meta.is_dir() && NOT_SHARED.iter().all(|name| entry.file_name() != *name) {
            mirror(&entry.path(), &target)?;
        } else if meta.is_file() && !fs::metadata(&target).is_ok_and(is_same) {
            let draft = tempfile::NamedTempFile::new_in(to)?;
            fs::copy(entry.path(), draft.path())?;
            draft.as_file().set_modified(meta.modified()?)?;
            draft.persist(target)?;
        }
    }
    Ok(())
}
