use super::Project;
use crate::config::{self, Config};
use crate::error::Result;
use crate::seal::{self, FileSeal, Part, PartKind, SealedTest};
use crate::tree::{Probe, Trace, Tree};
use forge_lock::Digest;
use forge_lock::store::{self as format, Key, Lock, Record};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// A test file or a project's settings, sealed, with everything that sealing read. No two parts of a test share a key.
pub struct Sealed {
    pub project: Project,
    /// Empty for settings.
    pub file: String,
    pub seal: FileSeal,
    pub trace: Arc<Trace>,
    /// For the macros, the digest of each Rust file that a part is in.
    sources: Vec<(String, forge_lock::ShortDigest)>,
    by_name: HashMap<String, usize>,
}

impl Sealed {
    /// A fresh clone must give the same seal, so files that git ignores are passed over.
    pub fn new(tree: &Tree, project: &Project, file: &str) -> Result<Self> {
        Self::of_view(&tree.without_ignored(), project, file)
    }

    pub(super) fn of_view(tree: &Tree, project: &Project, file: &str) -> Result<Self> {
        let (seal, trace) = tree.traced(|tree| match file {
            "" => settings(tree, project),
            _ if tree.bytes(file)?.is_none() => Ok(FileSeal::default()),
            _ => project.stack.language(tree, &project.dir)?.seal_file(tree, file),
        });
        let mut seal = with_unique_keys(seal?);
        // A condition is stored in words, and may quote the code. Rust's is a `cfg`, which the runner reads.
        for condition in seal.tests.iter_mut().filter_map(|test| test.condition.as_mut()) {
            let is_private =
                project.stack.name() != forge_lock::rust::STACK && tree.checkout().is_private(file, PartKind::Test);
            *condition =
                if is_private { "its sealed condition holds".to_owned() } else { crate::secrets::masked(condition) };
        }
        let by_name = seal.tests.iter().enumerate().map(|(index, test)| (test.name.clone(), index)).collect();
        let mut sources = Vec::new();
        if project.stack.name() == forge_lock::rust::STACK && !file.is_empty() {
            let parts = seal.shared.iter().chain(seal.tests.iter().flat_map(|test| &test.parts));
            let code = parts.filter(|part| part.kind != PartKind::Data && part.file.ends_with(".rs"));
            for path in code.map(|part| &part.file).collect::<BTreeSet<_>>() {
                sources.extend(tree.bytes(path)?.map(|bytes| (path.clone(), Digest::of(bytes).short())));
            }
        }
        Ok(Self { project: project.clone(), file: file.to_owned(), seal, trace: Arc::new(trace), sources, by_name })
    }

    pub fn for_record(tree: &Tree, record: &Record) -> Result<Self> {
        Self::new(tree, &Project::of(record)?, &record.file)
    }

    pub fn test(&self, name: &str) -> Option<&SealedTest> {
        self.by_name.get(name).map(|index| &self.seal.tests[*index])
    }

    /// The files and folders that it passed over because git ignores them.
    pub fn ignored(&self) -> Vec<String> {
        let inputs = Trace::inputs(self.trace.saw_ignored().then_some(&self.trace)).into_iter();
        inputs.filter(|input| matches!(input.probe, Probe::Ignored(_))).map(|input| input.path().to_owned()).collect()
    }

    pub fn id(&self, test: &SealedTest) -> String {
        format!("{}::{}", self.file, test.name)
    }

    /// `test` as a stack runs it, whether or not it is locked.
    pub fn to_run(&self, test: &SealedTest) -> crate::stack::LockedTest {
        crate::stack::LockedTest {
            id: self.id(test),
            file: self.file.clone(),
            name: test.name.clone(),
            selector: test.selector.clone(),
            cases: test.cases,
            condition: test.condition.clone(),
            known_failure: false,
        }
    }

    pub fn parts_of<'a>(&'a self, test: &'a SealedTest) -> impl Iterator<Item = &'a Arc<Part>> + Clone {
        self.seal.shared.iter().chain(&test.parts)
    }

    /// The record that locks `tests`, which are among this file's.
    pub fn record<'a>(&self, tests: &[&'a SealedTest]) -> Record {
        let mut tests = tests.to_vec();
        tests.sort_by(|a, b| a.name.cmp(&b.name));
        let mut uses: HashMap<(Key<'_>, Digest), usize> = HashMap::new();
        for part in tests.iter().flat_map(|test| &test.parts) {
            *uses.entry((part.key(), part.digest)).or_default() += 1;
        }
        let is_common = |part: &Part| tests.len() > 1 && uses[&(part.key(), part.digest)] == tests.len();
        let of_all = tests.iter().take(1).flat_map(|test| &test.parts).filter(|part| is_common(part));
        let mut parts: Vec<_> = self.seal.shared.iter().chain(of_all).map(|part| Arc::new(part.stored())).collect();
        parts.sort();
        let common = Vec::from_iter(0..parts.len());
        let mut numbers = HashMap::new();
        let mut locks = Vec::new();
        for test in &tests {
            let mut own: Vec<&Arc<Part>> = test.parts.iter().filter(|part| !is_common(part)).collect();
            own.sort_by_key(|part| part.key());
            let number = |part: &'a Part| {
                *numbers.entry((Part::key(part), part.digest)).or_insert_with(|| {
                    parts.push(Arc::new(part.stored()));
                    parts.len() - 1
                })
            };
            locks.push(Lock { parts: own.into_iter().map(|part| &**part).map(number).collect(), ..lock_of(test) });
        }
        let files: BTreeSet<&String> = parts.iter().map(|part| &part.file).collect();
        Record {
            stack: self.project.stack.name().to_owned(),
            project: self.project.dir.clone(),
            file: self.file.clone(),
            revision: seal::revision(self.project.stack.name()),
            sources: self.sources.iter().filter(|(path, _)| files.contains(path)).cloned().collect(),
            parts,
            common,
            locks,
            ..Record::default()
        }
    }
}

/// All of a test's lock but its parts.
pub(super) fn lock_of(test: &SealedTest) -> Lock {
    let (name, selector, condition) = (test.name.clone(), test.selector.clone(), test.condition.clone());
    Lock { name, parts: Vec::new(), cases: test.cases, condition: condition.unwrap_or_default(), selector }
}

/// The stack's settings, and what config adds: it too can decide how tests run.
fn settings(tree: &Tree, project: &Project) -> Result<FileSeal> {
    let mut shared = project.stack.settings(tree, &project.dir)?;
    let config = Config::load(tree)?;
    let name = project.stack.name();
    let runner = config.runner.get(name).cloned().unwrap_or_default();
    let facts = [
        (format!("runner.{name}.command"), &runner.command),
        (format!("runner.{name}.args"), &runner.args),
        ("verify.keep-env".to_owned(), &config.verify.keep_env),
    ];
    for (key, words) in facts.into_iter().filter(|(_, words)| !words.is_empty()) {
        shared.push(Arc::new(Part::fact(PartKind::Setting, config::PATH, key, format!("{words:?}"))));
    }
    for glob in &config.seal.data {
        let literal = glob.find(['*', '?', '[', '{']).unwrap_or(glob.len());
        let (dir, rest) =
            glob[..literal].rfind('/').map_or(("", glob.as_str()), |cut| (&glob[..cut], &glob[cut + 1..]));
        let rest = if rest.is_empty() { "**".to_owned() } else { rest.to_owned() };
        let rest = if literal == glob.len() && tree.is_dir(glob) && !glob.ends_with('/') { rest + "/**" } else { rest };
        shared.extend(seal::data_folder(tree, dir, &rest)?.iter().cloned());
    }
    let lock = SealedTest { name: format::SETTINGS.to_owned(), line: 1, ..SealedTest::default() };
    Ok(FileSeal { tests: vec![lock], shared, unseen: Vec::new() })
}

/// Drops repeated parts, and numbers different parts that have one key.
fn with_unique_keys(mut seal: FileSeal) -> FileSeal {
    fn unique(parts: &[Arc<Part>], outer: &HashMap<Key<'_>, Digest>) -> Vec<Arc<Part>> {
        let mut seen: HashMap<Key<'_>, HashMap<Digest, usize>> = HashMap::new();
        let mut kept: Vec<Arc<Part>> = Vec::new();
        for part in parts.iter().filter(|part| outer.get(&part.key()) != Some(&part.digest)) {
            let versions = seen.entry(part.key()).or_default();
            if let Some(&at) = versions.get(&part.digest) {
                if kept[at].free_to_add && !part.free_to_add {
                    Arc::make_mut(&mut kept[at]).free_to_add = false;
                }
                continue;
            }
            versions.insert(part.digest, kept.len());
            kept.push(match versions.len() + usize::from(outer.contains_key(&part.key())) {
                1 => Arc::clone(part),
                number => Arc::new(Part { name: format!("{} #{number}", part.name), ..Part::clone(part) }),
            });
        }
        kept
    }
    seal.shared = unique(&seal.shared, &HashMap::new());
    let shared = seal.shared.iter().map(|part| (part.key(), part.digest)).collect();
    for test in &mut seal.tests {
        test.parts = unique(&test.parts, &shared);
    }
    seal
}
