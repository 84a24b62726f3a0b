//! The lock store and the files that it names, each read once in a compilation.

use forge_lock::rust::{Source, SyntaxError, STACK, VENDOR_DIR};
use forge_lock::store::{self, Damage, Observed, Probe, Record, Standing};
use forge_lock::Digest;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

pub struct File {
    pub bytes: Vec<u8>,
    pub digest: Digest,
    source: OnceCell<Result<Source, SyntaxError>>,
}

impl File {
    fn read(path: &Path) -> Option<Rc<Self>> {
        let bytes = std::fs::read(path).ok()?;
        Some(Rc::new(Self { digest: Digest::of(&bytes), bytes, source: OnceCell::new() }))
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")
    }

    pub fn source(&self) -> Result<&Source, &SyntaxError> {
        self.source.get_or_init(|| Source::parse(self.text().into())).as_ref()
    }
}

/// A record with at least the locks that still bind.
pub struct Locks {
    pub record: Record,
    pub known_failures: Vec<String>,
    /// The digest that each file had when it was locked.
    pub read: HashMap<String, Digest>,
}

pub struct Repository {
    pub root: PathBuf,
    files: HashMap<String, Option<Rc<File>>>,
    /// Files that were read and that the compiler has not been told about.
    unreported: Vec<String>,
}

impl Repository {
    /// The repository that holds `path`, and the path from its root. `None` where `init` has not been run.
    pub fn around(path: &Path) -> Option<(Self, String)> {
        let mut full = PathBuf::new();
        for step in std::path::absolute(path).ok()?.components() {
            match step {
                Component::ParentDir => drop(full.pop()),
                step => full.push(step),
            }
        }
        let root = full.ancestors().find(|dir| dir.join(VENDOR_DIR).is_dir())?;
        let within = full.strip_prefix(root).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
        Some((Self { root: root.to_owned(), files: HashMap::new(), unreported: Vec::new() }, within))
    }

    pub fn file(&mut self, path: &str) -> Option<Rc<File>> {
        if let Some(file) = self.files.get(path) {
            return file.clone();
        }
        let file = File::read(&self.root.join(path));
        if file.is_some() && !path.starts_with(store::TEXT_DIR) {
            self.unreported.push(path.to_owned());
        }
        self.files.insert(path.to_owned(), file.clone());
        file
    }

    /// A file as it was when `locks` were made.
    pub fn locked_file(&mut self, locks: &Locks, path: &str) -> Option<Rc<File>> {
        let digest = *locks.read.get(path)?;
        self.file(&store::text_path(digest))
            .filter(|file| file.digest == digest || forge_lock::digest_before_checkout(&file.bytes) == Some(digest))
    }

    /// Items that make cargo rebuild the caller when a file that has been read changes.
    pub fn dependencies(&mut self) -> String {
        let include =
            |path| format!("const _: &[u8] = ::core::include_bytes!({:?});", self.root.join(path).to_string_lossy());
        std::mem::take(&mut self.unreported).iter().map(include).collect()
    }

    /// The Rust records whose names start with `prefix`, or why the store cannot be trusted.
    pub fn locks(&self, prefix: &str) -> Result<Vec<Locks>, String> {
        let names = |dir: &str, suffix| {
            store::names(&self.root, dir, suffix).map_err(|cause| format!("cannot list {dir}: {cause}"))
        };
        let mut decisions = Vec::new();
        for name in names(store::DECISIONS_DIR, store::DECISION_SUFFIX)? {
            decisions.push(store::read_decision(&self.root, &name).map_err(damaged(store::DECISIONS_DIR, &name))?);
        }
        let standing = Standing::of(&decisions);
        let mut found = Vec::new();
        for name in names(store::LOCKS_DIR, store::RECORD_SUFFIX)?.iter().filter(|name| name.starts_with(prefix)) {
            let mut record = store::read_record(&self.root, name).map_err(damaged(store::LOCKS_DIR, name))?;
            let mut known_failures = Vec::new();
            for lock in std::mem::take(&mut record.locks) {
                let id = record.id(&lock);
                if standing.is_known_failure(name, &id) && !standing.is_retired(name, &id) {
                    known_failures.push(lock.name.clone());
                }
                if !standing.is_retired(name, &id) {
                    record.locks.push(lock);
                }
            }
            let mut read = HashMap::new();
            for input in &record.inputs {
                if let (Probe::Content(path), Observed::Bytes(digest)) = (&input.probe, input.observed) {
                    read.insert(path.clone(), digest);
                }
            }
            if record.stack == STACK && !record.locks.is_empty() {
                found.push(Locks { record, known_failures, read });
            }
        }
        Ok(found)
    }
}

fn damaged<'a>(dir: &'a str, name: &'a str) -> impl FnOnce(Damage) -> String + 'a {
    move |damage| {
        let remedy = match damage {
            Damage::Newer { .. } => "upgrade cargo forge, then run `cargo forge init`".to_owned(),
            _ => format!("put it back with `git checkout -- {dir}`, then run `cargo forge check`"),
        };
        format!("the lock store is damaged: {dir}/{name} {damage}\nhelp: {remedy}")
    }
}

pub fn join(dir: &str, path: &str) -> String {
    [dir, if dir.is_empty() { "" } else { "/" }, path].concat()
}
