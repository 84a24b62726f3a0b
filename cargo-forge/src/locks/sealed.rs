use super::Project;
use crate::config::{self, Config};
use crate::error::Result;
use crate::memo::Memo;
use crate::seal::{self, DataSet, FileSeal, Part, PartKind, SealedTest};
use crate::tree::{Probe, Trace, Tree};
use foldhash::{HashMap, HashMapExt};
use forge_lock::Digest;
use forge_lock::store::{self as format, Key, Lock, Record};
use std::collections::BTreeSet;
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
    /// By the addresses of a record and a data set.
    unchanged_data: Memo<(usize, usize), Arc<UnchangedData>>,
}

/// Which parts of a record are files of a data set that have not changed.
#[derive(Default)]
pub(super) struct UnchangedData {
    /// For each part of the record, its position in the set.
    positions: Vec<Option<u32>>,
    /// Keeps the addresses that name this value from being used again.
    _compared: (Arc<Record>, Arc<DataSet>),
}

impl UnchangedData {
    pub fn position(&self, index: usize) -> Option<usize> {
        self.positions.get(index)?.map(|at| at as usize)
    }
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
        let (project, file, trace) = (project.clone(), file.to_owned(), Arc::new(trace));
        Ok(Self { project, file, seal, trace, sources, by_name, unchanged_data: Memo::default() })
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
        self.seal.shared.iter().chain(test.parts_and_data())
    }

    pub(super) fn unchanged_data(&self, record: &Arc<Record>, data: &Arc<DataSet>) -> Option<Arc<UnchangedData>> {
        let position = |part: &Arc<format::Part>| {
            data.position(part.key()).filter(|at| data.parts()[*at].satisfies(part.digest))?.try_into().ok()
        };
        let compare = || {
            let positions = record.parts.iter().map(position).collect();
            Arc::new(UnchangedData { positions, _compared: (Arc::clone(record), Arc::clone(data)) })
        };
        let addresses = (Arc::as_ptr(record).addr(), Arc::as_ptr(data).addr());
        (!data.parts().is_empty()).then(|| self.unchanged_data.get(&addresses, compare))
    }

    /// The parts of `lock` and those of `test`, without the data files that are the same in both.
    pub(super) fn without_unchanged_data<'a>(
        &'a self,
        record: &'a Arc<Record>,
        lock: &Lock,
        test: &'a SealedTest,
    ) -> (Vec<&'a format::Part>, Vec<&'a Arc<Part>>) {
        let unchanged = self.unchanged_data(record, &test.data);
        let (mut locked, mut is_left) = (Vec::new(), vec![true; test.data.parts().len()]);
        for &index in record.common.iter().chain(&lock.parts) {
            match unchanged.as_ref().and_then(|unchanged| unchanged.position(index)) {
                Some(at) => is_left[at] = false,
                None => locked.push(&*record.parts[index]),
            }
        }
        let data = test.data.parts().iter().zip(is_left).filter_map(|(part, is_left)| is_left.then_some(part));
        (locked, self.seal.shared.iter().chain(&test.parts).chain(data).collect())
    }

    /// The record that locks `tests`, which are among this file's.
    pub fn record<'a>(&self, tests: &[&'a SealedTest]) -> Record {
        let mut tests = tests.to_vec();
        tests.sort_by(|a, b| a.name.cmp(&b.name));
        let mut readers: HashMap<*const DataSet, (&DataSet, usize)> = HashMap::new();
        for test in &tests {
            readers.entry(Arc::as_ptr(&test.data)).or_insert((&test.data, 0)).1 += 1;
        }
        let own = tests.iter().flat_map(|test| &test.parts).map(|part| (part, 1));
        let data = readers.values().flat_map(|(data, count)| data.parts().iter().map(|part| (part, *count)));
        let mut uses: HashMap<(Key<'_>, Digest), usize> = HashMap::new();
        for (part, count) in own.chain(data) {
            *uses.entry((part.key(), part.digest)).or_default() += count;
        }
        let is_common = |part: &Part| tests.len() > 1 && uses[&(part.key(), part.digest)] == tests.len();
        let data_of = |test: &'a SealedTest| test.data.parts().iter().zip(test.data.stored());

        let of_all = tests.iter().take(1).flat_map(|test| &test.parts).filter(|part| is_common(part));
        let mut parts: Vec<_> = self.seal.shared.iter().chain(of_all).map(|part| Arc::new(part.stored())).collect();
        let data_of_all = tests.iter().take(1).flat_map(|test| data_of(test)).filter(|(part, _)| is_common(part));
        parts.extend(data_of_all.map(|(_, stored)| Arc::clone(stored)));
        parts.sort();
        let common = Vec::from_iter(0..parts.len());

        let (mut numbers, mut numbers_of_data, mut locks) = (HashMap::new(), HashMap::new(), Vec::new());
        let mut number = |part: &'a Part, stored: Option<&Arc<format::Part>>| {
            *numbers.entry((part.key(), part.digest)).or_insert_with(|| {
                parts.push(stored.cloned().unwrap_or_else(|| Arc::new(part.stored())));
                parts.len() - 1
            })
        };
        for test in &tests {
            let mut own: Vec<&Arc<Part>> = test.parts.iter().filter(|part| !is_common(part)).collect();
            own.sort_by_key(|part| part.key());
            let own: Vec<usize> = own.into_iter().map(|part| number(part, None)).collect();
            let data: &Vec<usize> = numbers_of_data.entry(Arc::as_ptr(&test.data)).or_insert_with(|| {
                let data = data_of(test).filter(|(part, _)| !is_common(part));
                data.map(|(part, stored)| number(part, Some(stored))).collect()
            });
            locks.push(Lock { parts: [&own[..], data].concat(), ..lock_of(test) });
        }
        let has_a_part_in = |file: &str| parts.iter().any(|part| part.file == file);
        Record {
            stack: self.project.stack.name().to_owned(),
            project: self.project.dir.clone(),
            file: self.file.clone(),
            revision: seal::revision(self.project.stack.name()),
            sources: self.sources.iter().filter(|(path, _)| has_a_part_in(path)).cloned().collect(),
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
    let shared: HashMap<_, _> = seal.shared.iter().map(|part| (part.key(), part.digest)).collect();
    let mut unshared: HashMap<*const DataSet, Arc<DataSet>> = HashMap::new();
    let shares_data = seal.shared.iter().any(|part| part.kind == PartKind::Data);
    for test in &mut seal.tests {
        if shares_data {
            let data = unshared.entry(Arc::as_ptr(&test.data)).or_insert_with(|| {
                let is_own = |part: &&Arc<Part>| shared.get(&part.key()) != Some(&part.digest);
                Arc::new(DataSet::new(test.data.parts().iter().filter(is_own).cloned().collect()))
            });
            test.data = Arc::clone(data);
        }
        // A key that the set has too must be merged or numbered like any other.
        if test.parts.iter().any(|part| test.data.get(part.key()).is_some()) {
            test.parts.splice(0..0, std::mem::take(&mut test.data).parts().iter().cloned());
        }
        test.parts = unique(&test.parts, &shared);
    }
    seal
}
