//! The questions that sealing asks of a tree, and their answers.

use foldhash::{HashMap, HashSet, HashSetExt};
use forge_lock::Digest;
use forge_lock::store::lines::{Fields, Writer};
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Probe {
    Content(String),
    /// Whether the path is a file, a folder or nothing.
    Kind(String),
    Listing {
        dir: String,
        glob: String,
    },
    /// The same as `Kind`, about a path that was passed over because git ignores it.
    Ignored(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Observed {
    Absent,
    File,
    Folder,
    Bytes(Digest),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Input {
    pub probe: Probe,
    pub observed: Observed,
}

impl Input {
    pub fn path(&self) -> &str {
        match &self.probe {
            Probe::Content(path) | Probe::Kind(path) | Probe::Ignored(path) | Probe::Listing { dir: path, .. } => path,
        }
    }

    /// Whether it is about the content of a file that was there.
    pub fn is_of_a_file(&self) -> bool {
        matches!((&self.probe, self.observed), (Probe::Content(_), Observed::Bytes(_)))
    }

    pub fn write(&self, out: &mut Writer) {
        let observed = match self.observed {
            Observed::Absent => "absent".to_owned(),
            Observed::File => "file".to_owned(),
            Observed::Folder => "folder".to_owned(),
            Observed::Bytes(digest) => digest.to_string(),
        };
        match &self.probe {
            Probe::Content(path) => out.line(&["read", &observed, path]),
            Probe::Kind(path) => out.line(&["stat", &observed, path]),
            Probe::Ignored(path) => out.line(&["ignored", &observed, path]),
            Probe::Listing { dir, glob } => out.line(&["list", &observed, dir, glob]),
        }
    }

    pub fn read(keyword: &str, fields: &mut Fields<'_>) -> Option<Self> {
        let observed = match fields.word() {
            "absent" => Observed::Absent,
            "file" => Observed::File,
            "folder" => Observed::Folder,
            hex => Observed::Bytes(Digest::parse(hex)?),
        };
        let probe = match keyword {
            "read" => Probe::Content(fields.path()?),
            "stat" => Probe::Kind(fields.path()?),
            "ignored" => Probe::Ignored(fields.path()?),
            "list" => Probe::Listing { dir: fields.path()?, glob: fields.text()? },
            _ => return None,
        };
        Some(Self { probe, observed })
    }
}

/// What some work read from a tree, directly and through memoised values.
#[derive(Default)]
pub struct Trace {
    direct: HashSet<Input>,
    /// Keyed by address, so that asking for one value many times costs one entry.
    included: HashMap<usize, Arc<Trace>>,
    saw_ignored: bool,
}

impl Trace {
    pub(super) fn add(&mut self, input: Input) {
        self.saw_ignored |= matches!(input.probe, Probe::Ignored(_));
        self.direct.insert(input);
    }

    pub(super) fn include(&mut self, trace: Arc<Self>) {
        self.saw_ignored |= trace.saw_ignored;
        self.included.insert(Arc::as_ptr(&trace).addr(), trace);
    }

    pub fn saw_ignored(&self) -> bool {
        self.saw_ignored
    }

    /// The inputs of `traces` in sets, each set once. Traces that share a memoised value share its set.
    pub fn sets<'a>(traces: impl IntoIterator<Item = &'a Arc<Self>>) -> Vec<&'a HashSet<Input>> {
        let (mut sets, mut seen, mut pending) = (Vec::new(), HashSet::new(), Vec::from_iter(traces));
        while let Some(trace) = pending.pop() {
            if seen.insert(Arc::as_ptr(trace)) {
                sets.push(&trace.direct);
                pending.extend(trace.included.values());
            }
        }
        sets
    }

    /// Every input of `traces` once, sorted.
    pub fn inputs<'a>(traces: impl IntoIterator<Item = &'a Arc<Self>>) -> BTreeSet<&'a Input> {
        Self::sets(traces).into_iter().flatten().collect()
    }
}
