//! The lock store under `.forge/`; `docs/lock-format.md` specifies it.
//!
//! Every file is named after its content and never edited, which is why branches merge without conflict: locking
//! adds a [`Record`], and changing or releasing a lock adds a [`Decision`].

mod approvals;
mod decision;
pub mod lines;
mod names;
mod part;
mod record;
#[cfg(feature = "write")]
mod write;

pub use approvals::{Approvals, Lineage, SCOPE_DIGITS};
pub use decision::{Amendment, Decision, DecisionKind, Reach, Replacement, Subject};
pub use part::{Key, Part, PartKind, SharedParts, BY_CONTENT};
pub use record::{Lock, Record, RECORD_HEADER, SETTINGS};

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use std::{fmt, fs, io};

/// The format that this release writes, and the newest that it reads.
pub const FORMAT: u32 = 2;

pub const FORGE_DIR: &str = ".forge";
pub const LOCKS_DIR: &str = ".forge/locks";
pub const DECISIONS_DIR: &str = ".forge/decisions";

pub const RECORD_SUFFIX: &str = ".lock";
pub const PARTS_SUFFIX: &str = ".parts";
pub const DECISION_SUFFIX: &str = ".txt";

const NAME_DIGITS: usize = 32;

/// Why a store file cannot be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Damage {
    Unreadable(String),
    NotText,
    ConflictMarkers {
        line: usize,
    },
    Truncated,
    Malformed {
        line: usize,
    },
    Newer {
        format: u32,
    },
    Older,
    /// The file of shared parts with this name is missing or damaged.
    Needs(String),
    /// Well formed, but not the content that its name promises.
    Edited,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(cause) => write!(f, "cannot be read: {cause}"),
            Self::NotText => write!(f, "is corrupt: it is not UTF-8 text"),
            Self::ConflictMarkers { line } => write!(f, "has merge conflict markers at line {line}"),
            Self::Truncated => write!(f, "is truncated"),
            Self::Malformed { line } => write!(f, "is corrupt at line {line}"),
            Self::Newer { format } => write!(f, "has format {format}, newer than format {FORMAT} of this release"),
            Self::Older => write!(f, "has an older format"),
            Self::Needs(name) => write!(f, "needs {LOCKS_DIR}/{name}, which is missing"),
            Self::Edited => write!(f, "was edited: its content does not match the hash in its name"),
        }
    }
}

/// How the names of the records for `file` begin, so that a macro can skip the others unread.
pub fn record_prefix(file: &str) -> String {
    let readable = |c: char| match c {
        '/' => '-',
        c if c.is_ascii_alphanumeric() => c.to_ascii_lowercase(),
        _ => '_',
    };
    let slug: String = file.chars().map(readable).collect();
    format!("{}.", &slug[slug.len().saturating_sub(60)..])
}

/// The sorted names in one of the store's folders that end in `suffix`. A missing folder has none.
pub fn names(root: &Path, dir: &str, suffix: &str) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(root.join(dir)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut names = Vec::new();
    for entry in entries {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(suffix) && !name.starts_with('.') {
            names.push(name);
        }
    }
    names.sort_unstable();
    Ok(names)
}

pub fn read(root: &Path, dir: &str, name: &str) -> Result<Vec<u8>, Damage> {
    // Unlike `fs::read`, this does not ask for the size first. There are many store files, and most are small.
    let mut bytes = Vec::with_capacity(4096);
    let read = fs::File::open(root.join(dir).join(name)).and_then(|file| file.take(u64::MAX).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| Damage::Unreadable(error.to_string()))
}

/// What a set of decisions says about each lock.
#[derive(Default)]
pub struct DecisionIndex {
    retired: HashSet<(String, String)>,
    known_failures: HashSet<(String, String)>,
}

impl DecisionIndex {
    pub fn of<'a>(decisions: impl IntoIterator<Item = &'a Decision>) -> Self {
        let (mut index, mut moves) = (Self::default(), Vec::new());
        for decision in decisions {
            if decision.kind == DecisionKind::Move {
                moves.extend(&decision.subjects);
            }
            let set = match decision.kind {
                DecisionKind::Approve | DecisionKind::Unlock | DecisionKind::Move => &mut index.retired,
                DecisionKind::KnownFailure => &mut index.known_failures,
                DecisionKind::Dispute | DecisionKind::Waive => continue,
            };
            set.extend(decision.subjects.iter().map(|subject| (subject.record.clone(), subject.test.clone())));
        }
        // A test that was followed in its place is still known to fail.
        while let Some(at) = moves.iter().position(|old| index.is_known_failure(&old.record, &old.test)) {
            let old = moves.swap_remove(at);
            if let Some(new) = old.successor.as_ref().filter(|new| new.test == old.test) {
                index.known_failures.insert((new.record.clone(), new.test.clone()));
            }
        }
        index
    }

    /// Whether a decision replaced or released the lock on `test` in the record with the identity `record`.
    pub fn is_retired(&self, record: &str, test: &str) -> bool {
        Self::holds(&self.retired, record, test)
    }

    pub fn is_known_failure(&self, record: &str, test: &str) -> bool {
        Self::holds(&self.known_failures, record, test)
    }

    fn holds(set: &HashSet<(String, String)>, record: &str, test: &str) -> bool {
        !set.is_empty() && set.contains(&(record.to_owned(), test.to_owned()))
    }
}
