//! The lock store and the files that it names, each read once in a compilation.

use forge_lock::rust::{Source, SyntaxError, STACK, VENDOR_DIR};
use forge_lock::store::{self, Approvals, Damage, Decision, DecisionIndex, Record, SharedParts};
use forge_lock::Digest;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;

pub struct File {
    pub bytes: Vec<u8>,
    pub digest: Digest,
    source: OnceCell<Result<Source, SyntaxError>>,
}

impl File {
    fn new(bytes: Vec<u8>) -> Rc<Self> {
        Rc::new(Self { digest: Digest::of(&bytes), bytes, source: OnceCell::new() })
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")
    }

    pub fn source(&self) -> Result<&Source, &SyntaxError> {
        self.source.get_or_init(|| Source::parse(self.text().into())).as_ref()
    }
}

/// A record as approvals have left it, with the locks that still bind.
pub struct Locks {
    pub record: Record,
    pub known_failures: Vec<String>,
    pub approvals: Rc<Approvals>,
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
        let file = std::fs::read(self.root.join(path)).ok().map(File::new);
        if file.is_some() {
            self.unreported.push(path.to_owned());
        }
        self.files.insert(path.to_owned(), file.clone());
        file
    }

    /// What git prints, if it is there and succeeds. Only a build that is about to fail asks it.
    pub fn git(&self, args: &[&str]) -> Option<Vec<u8>> {
        let output = Command::new("git").current_dir(&self.root).args(args).output().ok()?;
        output.status.success().then_some(output.stdout)
    }

    pub fn is_ignored(&self, path: &str) -> bool {
        self.git(&["check-ignore", "--", path]).is_some()
    }

    /// A file as the last commit has it.
    pub fn committed(&mut self, path: &str) -> Option<Rc<File>> {
        let name = format!("HEAD:./{path}");
        if !self.files.contains_key(&name) {
            self.files.insert(name.clone(), self.git(&["cat-file", "blob", &name]).map(File::new));
        }
        self.files[&name].clone()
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
            let read = store::read(&self.root, store::DECISIONS_DIR, &name);
            let parsed = read.and_then(|bytes| Decision::parse(&name, &bytes));
            decisions.push(Arc::new(parsed.map_err(damaged(store::DECISIONS_DIR, &name))?.0));
        }
        let index = DecisionIndex::of(decisions.iter().map(Arc::as_ref));
        let approvals = Rc::new(Approvals::of(&mut decisions.iter()));
        let mut lists: Vec<(String, Arc<SharedParts>)> = Vec::new();
        let mut shared = |name: &str| {
            if let Some((_, list)) = lists.iter().find(|(known, _)| known == name) {
                return Some(Arc::clone(list));
            }
            let list = Arc::new(SharedParts::parse(name, &store::read(&self.root, store::LOCKS_DIR, name).ok()?).ok()?);
            lists.push((name.to_owned(), Arc::clone(&list)));
            Some(list)
        };
        let mut found = Vec::new();
        for name in names(store::LOCKS_DIR, store::RECORD_SUFFIX)?.iter().filter(|name| name.starts_with(prefix)) {
            let read = store::read(&self.root, store::LOCKS_DIR, name);
            let parsed = read.and_then(|bytes| Record::parse(name, &bytes, &mut shared));
            let written = parsed.map_err(damaged(store::LOCKS_DIR, name))?;
            let mut record = approvals.apply(name, &written).unwrap_or(written);
            let mut known_failures = Vec::new();
            for lock in std::mem::take(&mut record.locks) {
                let (identity, id) = (record.identity(name), record.id(&lock));
                if index.is_retired(identity, &id) {
                    continue;
                }
                if index.is_known_failure(identity, &id) {
                    known_failures.push(lock.name.clone());
                }
                record.locks.push(lock);
            }
            if record.stack == STACK && !record.locks.is_empty() {
                found.push(Locks { record, known_failures, approvals: Rc::clone(&approvals) });
            }
        }
        Ok(found)
    }
}

fn damaged<'a>(dir: &'a str, name: &'a str) -> impl FnOnce(Damage) -> String + 'a {
    move |damage| {
        let remedy = match damage {
            Damage::Newer { .. } => "upgrade cargo forge, then run `cargo forge init`",
            Damage::Older => "run `cargo forge init`",
            _ => "run `cargo forge restore`",
        };
        format!("the lock store is damaged: {dir}/{name} {damage}\nhelp: {remedy}")
    }
}

pub fn join(dir: &str, path: &str) -> String {
    [dir, if dir.is_empty() { "" } else { "/" }, path].concat()
}
