//! Tells a test that repeats another. Two tests that differ may show two bugs, however alike they fail.

use crate::audit::source::Source;
use crate::harden::test_file;
use crate::locks::{LockRef, Sealed};
use crate::seal::{PartKind, SealedTest};
use crate::syntax::descendants;
use crate::tree::Tree;
use forge_lock::{Digest, Hasher};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Test ids, by what each test does.
#[derive(Clone, Default)]
pub struct KnownTests(HashMap<Digest, String>);

impl KnownTests {
    pub fn locked(tree: &Tree, locks: &[LockRef]) -> Self {
        let mut files: BTreeMap<&str, Vec<&LockRef>> = BTreeMap::new();
        locks
            .iter()
            .filter(|locked| locked.is_test())
            .for_each(|locked| files.entry(&locked.record().file).or_default().push(locked));
        let of_file = |(_, locks): (&&str, &Vec<&LockRef>)| {
            let Ok(sealed) = Sealed::for_record(tree, locks[0].record()) else { return Vec::new() };
            let tests = locks.iter().filter_map(|locked| sealed.test(&locked.lock().name));
            tests.map(|test| (substance(&sealed, test), sealed.id(test))).collect()
        };
        Self(files.par_iter().flat_map(of_file).collect())
    }

    /// Notes `test`, or names the one that it repeats.
    pub fn add(&mut self, sealed: &Sealed, test: &SealedTest) -> Option<String> {
        let id = self.0.entry(substance(sealed, test)).or_insert_with(|| sealed.id(test));
        (*id != sealed.id(test)).then(|| id.clone())
    }
}

/// The test without its name and layout, with all that it uses.
fn substance(sealed: &Sealed, test: &SealedTest) -> Digest {
    let code = test_file::definition(test).and_then(|(_, text, range)| text.get(range));
    // A name starts with those of its groups, which are not in its code.
    let own_name =
        |code: &str| (0..test.name.len()).filter_map(|at| test.name.get(at..)).find(|end| code.contains(end));
    let code = code.map_or_else(|| sealed.id(test), |code| code.replacen(own_name(code).unwrap_or("").trim(), "", 1));
    let is_used = |kind| matches!(kind, PartKind::Surroundings | PartKind::Support | PartKind::Data);
    let used: BTreeSet<Digest> =
        sealed.parts_of(test).filter(|part| is_used(part.kind)).map(|part| part.digest).collect();
    let mut hasher = Hasher::new();
    // Go's tests call their own package without an import.
    hasher.field(if sealed.file.ends_with(".go") { crate::paths::parent(&sealed.file) } else { &sealed.project.dir });
    code.lines().map(str::trim).filter(|line| !line.is_empty()).for_each(|line| _ = hasher.field(line));
    // Within a literal, layout is content.
    if let Some((file, text, range)) = test_file::definition(test)
        && let Some(source) = Source::parse(file, text)
        && let Some(node) = source.root().descendant_for_byte_range(range.start, range.end)
    {
        let is_text = |kind: &str| ["string", "heredoc", "jsx_text"].iter().any(|word| kind.contains(word));
        let literals = descendants(node).filter(|it| range.contains(&it.start_byte()) && is_text(it.kind()));
        literals.map(|it| source.of(it)).filter(|it| it.contains('\n')).for_each(|it| _ = hasher.field(it));
    }
    BTreeSet::from_iter(&test.subjects).into_iter().for_each(|subject| _ = hasher.field(subject));
    used.into_iter().for_each(|digest| _ = hasher.digest(digest));
    hasher.finish()
}
