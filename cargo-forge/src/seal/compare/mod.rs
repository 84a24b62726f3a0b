//! Decides whether a new version of a lock is provably at least as strict as the old one. Such a change is "followed";
//! `docs/changes.md` lists them.
//!
//! Every part of both versions must be accounted for: `pairing` finds its counterpart, `code` and `data` compare the
//! two, and `bindings` checks that names still mean the same. Any part left over must be used only by added or removed
//! code.

mod assertions;
mod bindings;
mod code;
mod data;
mod foreign;
mod implementation;
mod names;
mod pairing;
mod rows;
mod skips;
#[cfg(test)]
mod tests;

pub use implementation::{Implementation, steps_of};
pub use names::mentions;
pub use skips::registers;

use super::core::{Kind, Node};
use super::{Excerpt, Part, PartKind};
use crate::roles::Language;
use forge_lock::store;
use names::defined_name;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Arc;

/// A part as it is stored, with its text if that is available.
#[derive(Clone)]
pub struct Locked {
    pub stored: store::Part,
    pub text: Option<Arc<Part>>,
}

impl Locked {
    pub fn of(part: &Arc<Part>) -> Self {
        Self { stored: part.stored(), text: Some(Arc::clone(part)) }
    }

    fn tree(&self) -> Option<Node> {
        Some(self.text.as_ref()?.tree.as_ref()?.get())
    }

    /// Whether this part may be added to the lock `old` without counting as a change.
    fn is_free(&self, old: &Side<'_>) -> bool {
        let is_locked = |part: &Part| old.parts.iter().any(|it| it.stored.digest == part.digest.short());
        self.text.as_ref().is_some_and(|part| part.may_appear(is_locked))
    }

    fn satisfies(&self, old: &Self) -> bool {
        self.stored.digest == old.stored.digest || self.text.as_ref().is_some_and(|it| it.satisfies(old.stored.digest))
    }
}

/// One version of a lock.
pub struct Side<'a> {
    /// Empty for settings.
    pub file: &'a str,
    pub parts: Vec<Locked>,
    pub condition: &'a str,
    pub cases: u32,
}

/// A kind of change that is followed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Assertions,
    Rows,
    Keys,
    Unskipped,
    Retitled,
    Moved,
    Renamed,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Assertions => "assertions were added",
            Self::Rows => "rows were added",
            Self::Keys => "its data gained entries",
            Self::Unskipped => "a skip or an expected failure was removed",
            Self::Retitled => "it has a new title",
            Self::Moved => "something moved",
            Self::Renamed => "something was renamed",
        }
    }
}

/// An edit that removes an addition from a present file, for the trusted run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Undo {
    pub file: String,
    pub range: Range<usize>,
    pub text: String,
}

/// What differed between two versions of a lock, when all of it is allowed.
#[derive(Clone, Default)]
pub struct Followed {
    pub reasons: BTreeSet<Reason>,
    pub undo: Vec<Undo>,
    /// The parts that the old lock did not have.
    pub gained: Vec<Arc<Part>>,
    /// For each file that code moved to, the files that it came from.
    pub origins: BTreeMap<String, BTreeSet<String>>,
}

struct Comparison<'a> {
    old: &'a Side<'a>,
    new: &'a Side<'a>,
    implementation: &'a Implementation<'a>,
    followed: Followed,
    /// The names that are not local, each with its new one.
    renamed: BTreeMap<String, String>,
    added: Vec<Node>,
    removed: Vec<Node>,
}

/// `None` unless `new` checks all that `old` did. Parts whose text is unavailable may only have moved.
pub fn follows(old: &Side<'_>, new: &Side<'_>, implementation: &Implementation<'_>) -> Option<Followed> {
    let conditions = |side: &Side<'_>| -> HashSet<String> {
        let each = side.condition.split(" and ").flat_map(|it| it.split("; "));
        each.filter(|it| !it.is_empty()).map(str::to_owned).collect()
    };
    (new.cases >= old.cases && conditions(new).is_subset(&conditions(old))).then_some(())?;
    let (followed, renamed, added, removed) = Default::default();
    let mut comparison = Comparison { old, new, implementation, followed, renamed, added, removed };
    comparison.run()?;
    if comparison.followed.reasons.is_empty() {
        comparison.followed.reasons.insert(Reason::Moved);
    }
    Some(comparison.followed)
}

impl<'a> Comparison<'a> {
    fn run(&mut self) -> Option<()> {
        let mut pairing = pairing::pair(self.old, self.new)?;
        let helpers = pairing.pair_renamed_helpers();
        self.renamed.extend(helpers.clone());
        for (old, new) in &pairing.pairs {
            if old.stored.file != new.stored.file {
                self.followed.reasons.insert(Reason::Moved);
                self.followed.origins.entry(new.stored.file.clone()).or_default().insert(old.stored.file.clone());
            }
            if !new.satisfies(old) {
                self.changed(old.text.as_ref()?, new.text.as_ref()?)?;
            }
        }
        let gained = only_reached_from(&self.added, &pairing.new, self.old)?;
        let lost = only_reached_from(&self.removed, &pairing.old, self.new)?;
        self.compare_bindings(&pairing, &gained, &lost)?;
        self.compare_data()?;
        let gained = pairing.new.iter().chain(&pairing.free);
        self.followed.gained.extend(gained.filter_map(|part| part.text.clone()));
        if !self.renamed.is_empty() {
            let (before, after) = (self.old.mentions(), self.new.mentions());
            let is_one_to_one = BTreeSet::from_iter(self.renamed.values()).len() == self.renamed.len();
            let is_proven = |(old, new): (&String, &String)| {
                !after.contains(old)
                    && !before.contains(new)
                    && (helpers.contains_key(old) || self.implementation.renamed(old, new))
            };
            (is_one_to_one && self.renamed.iter().all(is_proven)).then_some(())?;
            self.followed.reasons.insert(Reason::Renamed);
        }
        (!self.has_left_its_subject()).then_some(())
    }

    fn changed(&mut self, old: &Part, new: &Part) -> Option<()> {
        match (&old.excerpt, &new.excerpt) {
            (Excerpt::Fact(before), Excerpt::Fact(after)) => self.changed_fact(new, before, after),
            _ => self.changed_code(old, new),
        }
    }

    fn changed_fact(&mut self, part: &Part, old: &str, new: &str) -> Option<()> {
        let is_followed = match part.kind {
            PartKind::Surroundings if part.name == "package" => old.ends_with("_test") == new.ends_with("_test"),
            // Only the paths in it may differ.
            PartKind::Setting => {
                let (old, new) = (Vec::from_iter(old.split('"')), Vec::from_iter(new.split('"')));
                let folder = crate::paths::parent(&part.file);
                let is_alike = |(at, (old, new)): (usize, (&&str, &&str))| {
                    old == new || at % 2 == 1 && self.implementation.has_moved(folder, old, new)
                };
                old.len() == new.len() && old.iter().zip(&new).enumerate().all(is_alike)
            }
            _ => false,
        };
        is_followed.then(|| _ = self.followed.reasons.insert(Reason::Renamed))
    }

    /// Whether a moved test now calls different code of the same name. Go and Rust resolve names in the test's own
    /// package or file.
    fn has_left_its_subject(&self) -> bool {
        let [old, new] = [self.old.file, self.new.file].map(|file| match Language::of(file) {
            Some(Language::Go) => crate::paths::parent(file),
            Some(Language::Rust) => file,
            _ => "",
        });
        let defines = |home: &str, name: &str| self.implementation.is_defined_in(home, name);
        old != new && self.new.mentions().iter().any(|name| defines(old, name) && defines(new, name))
    }

    fn trees(&self) -> (Vec<Node>, Vec<Node>) {
        (self.old.trees().collect(), self.new.trees().collect())
    }
}

impl Side<'_> {
    fn trees(&self) -> impl Iterator<Item = Node> {
        self.parts.iter().filter(|part| part.stored.kind != PartKind::Data).filter_map(Locked::tree)
    }

    fn mentions(&self) -> HashSet<String> {
        self.trees().flat_map(|tree| mentions(&tree)).collect()
    }
}

/// The names reachable from `roots`. `None` unless those cover all of `parts`, and the `other` version uses none of
/// these parts.
fn only_reached_from(roots: &[Node], parts: &[&Locked], other: &Side<'_>) -> Option<HashSet<String>> {
    let mut names: HashSet<String> = roots.iter().flat_map(mentions).collect();
    let mut open: Vec<&&Locked> = parts.iter().collect();
    let taken = if open.is_empty() { HashSet::new() } else { other.mentions() };
    while let Some(at) = open.iter().position(|part| {
        // A method may override another, and a decorator may make a function run without a call.
        let is_a_method = |tree: &Node| {
            tree.kind == Kind::Function
                && (part.stored.name.contains('.') || Language::of(&part.stored.file) == Some(Language::Ruby))
        };
        let is_plain = |tree: &Node| !is_a_method(tree) && tree.decorators().iter().all(|it| it.kind == Kind::Token);
        let tree = part.tree().filter(|tree| part.stored.kind == PartKind::Support && is_plain(tree));
        tree.and_then(|tree| defined_name(&tree)).is_some_and(|name| names.contains(&name) && !taken.contains(&name))
    }) {
        names.extend(open.swap_remove(at).tree().iter().flat_map(mentions));
    }
    open.is_empty().then_some(names)
}
