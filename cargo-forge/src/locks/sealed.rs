use super::Project;
use crate::config::{self, Config};
use crate::error::Result;
use crate::seal::{self, FileSeal, Part, PartKind, SealedTest};
use crate::tree::Tree;
use forge_lock::Digest;
use forge_lock::store::{self as format, Input, Lock, Record};
use std::collections::HashMap;
use std::sync::Arc;

pub(super) type Key<'a> = (PartKind, &'a str, &'a str);

pub(super) fn key_of(part: &Part) -> Key<'_> {
    (part.kind, &part.file, &part.name)
}

/// A test file or a project's settings, sealed, with everything that sealing read. No two parts of a test share a key.
pub struct Sealed {
    pub project: Project,
    /// Empty for settings.
    pub file: String,
    pub seal: FileSeal,
    pub inputs: Vec<Input>,
    by_name: HashMap<String, usize>,
}

impl Sealed {
    pub fn new(tree: &Tree, project: &Project, file: &str) -> Result<Self> {
        let (seal, trace) = tree.traced(|tree| match file {
            "" => settings(tree, project),
            _ if tree.bytes(file)?.is_none() => Ok(FileSeal::default()),
            _ => project.stack.language(tree, &project.dir)?.seal_file(tree, file),
        });
        let seal = with_unique_keys(seal?);
        let by_name = seal.tests.iter().enumerate().map(|(index, test)| (test.name.clone(), index)).collect();
        Ok(Self { project: project.clone(), file: file.to_owned(), seal, inputs: trace.inputs(), by_name })
    }

    pub fn for_record(tree: &Tree, record: &Record) -> Result<Self> {
        Self::new(tree, &Project::of(record)?, &record.file)
    }

    pub fn test(&self, name: &str) -> Option<&SealedTest> {
        self.by_name.get(name).map(|index| &self.seal.tests[*index])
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
    pub fn record(&self, tests: &[&SealedTest]) -> Record {
        let stored = |part: &Part| format::Part {
            kind: part.kind,
            file: part.file.clone(),
            name: part.name.clone(),
            digest: part.digest,
        };
        let mut tests = tests.to_vec();
        tests.sort_by(|a, b| a.name.cmp(&b.name));
        let mut uses: HashMap<(Key<'_>, Digest), usize> = HashMap::new();
        for part in tests.iter().flat_map(|test| &test.parts) {
            *uses.entry((key_of(part), part.digest)).or_default() += 1;
        }
        let is_common = |part: &Part| tests.len() > 1 && uses[&(key_of(part), part.digest)] == tests.len();
        let common = tests.iter().take(1).flat_map(|test| &test.parts).filter(|part| is_common(part));
        let mut parts: Vec<_> = self.seal.shared.iter().chain(common).map(|part| stored(part)).collect();
        parts.sort();
        let shared = parts.len();
        let mut numbers = HashMap::new();
        let mut locks = Vec::new();
        for test in &tests {
            let mut own: Vec<&Arc<Part>> = test.parts.iter().filter(|part| !is_common(part)).collect();
            own.sort_by_key(|part| key_of(part));
            let number = |part: &'_ &Arc<Part>, parts: &mut Vec<format::Part>| {
                parts.push(stored(part));
                parts.len() - 1
            };
            let own = own
                .iter()
                .map(|part| *numbers.entry((key_of(part), part.digest)).or_insert_with(|| number(part, &mut parts)));
            locks.push(Lock {
                name: test.name.clone(),
                parts: own.collect(),
                cases: test.cases,
                condition: test.condition.clone().unwrap_or_default(),
                selector: test.selector.clone(),
            });
        }
        Record {
            stack: self.project.stack.name().to_owned(),
            project: self.project.dir.clone(),
            file: self.file.clone(),
            scheme: seal::SCHEME,
            follows: String::new(),
            inputs: self.inputs.clone(),
            parts,
            shared,
            locks,
        }
    }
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
        for part in parts.iter().filter(|part| outer.get(&key_of(part)) != Some(&part.digest)) {
            let versions = seen.entry(key_of(part)).or_default();
            if let Some(&at) = versions.get(&part.digest) {
                if kept[at].free_to_add && !part.free_to_add {
                    Arc::make_mut(&mut kept[at]).free_to_add = false;
                }
                continue;
            }
            versions.insert(part.digest, kept.len());
            kept.push(match versions.len() + usize::from(outer.contains_key(&key_of(part))) {
                1 => Arc::clone(part),
                number => Arc::new(Part { name: format!("{} #{number}", part.name), ..Part::clone(part) }),
            });
        }
        kept
    }
    seal.shared = unique(&seal.shared, &HashMap::new());
    let shared = seal.shared.iter().map(|part| (key_of(part), part.digest)).collect();
    for test in &mut seal.tests {
        test.parts = unique(&test.parts, &shared);
    }
    seal
}
