//! Pairs each part of the old lock with its counterpart in the new one. Bindings and data are paired elsewhere.

use super::names::defined_name;
use super::{Locked, Side, skips};
use crate::paths;
use crate::seal::core::{Kind, Node};
use crate::seal::{PartKind, among};
use std::collections::BTreeMap;

/// The pairs that were found, and the parts left over.
#[derive(Default)]
pub struct Pairing<'a> {
    pub pairs: Vec<(&'a Locked, &'a Locked)>,
    /// Parts with no counterpart, which the caller must still account for.
    pub old: Vec<&'a Locked>,
    pub new: Vec<&'a Locked>,
    pub free: Vec<&'a Locked>,
}

pub fn pair<'a>(old: &'a Side<'a>, new: &'a Side<'a>) -> Option<Pairing<'a>> {
    let has_text = old.parts.iter().chain(&new.parts).all(|part| part.text.is_some());
    let mut groups: BTreeMap<(PartKind, String), [Vec<&Locked>; 2]> = BTreeMap::new();
    for (at, side) in [old, new].into_iter().enumerate() {
        for part in &side.parts {
            let role = match part.stored.kind {
                PartKind::Binding | PartKind::Data | PartKind::Placement => continue,
                PartKind::Test => String::new(),
                // In package.json, a runner's options are prefixed with its name.
                PartKind::Setting => part.stored.name.trim_start_matches("jest.").trim_start_matches("mocha.").into(),
                _ => part.tree().filter(|_| has_text).map_or_else(|| part.stored.name.clone(), |tree| role(&tree)),
            };
            groups.entry((part.stored.kind, role)).or_default()[at].push(part);
        }
    }
    let stays =
        |before: &Locked, after: &Locked| has_its_place(old.file, &before.stored.file, new.file, &after.stored.file);
    let mut pairing = Pairing::default();
    for ((kind, role), [mut before, mut after]) in groups {
        if role == SUITE && before.len() != after.len() {
            [&mut before, &mut after].into_iter().for_each(|parts| parts.retain(|part| !is_only_a_title(part)));
        }
        if before.len() == after.len() {
            // Parts of the same name override each other or run in sequence, so each must keep its file and order.
            for (parts, file) in [(&mut before, old.file), (&mut after, new.file)] {
                parts.sort_by_key(|part| turn(part, file));
            }
            for (one, other) in before.iter().zip(&after) {
                let may_move = match kind {
                    PartKind::Setting => paths::parent(&one.stored.file) == paths::parent(&other.stored.file),
                    _ => has_text && before.len() == 1,
                };
                (may_move || stays(one, other)).then(|| pairing.pairs.push((one, other)))?;
            }
            continue;
        }
        for part in before {
            match after.iter().position(|other| other.stored.name == part.stored.name && stays(part, other)) {
                Some(at) => pairing.pairs.push((part, after.remove(at))),
                None => pairing.old.push(part),
            }
        }
        pairing.new.extend(after);
    }
    pairing.old.retain(|part| !part.tree().is_some_and(|tree| skips::only_marks_as_skipped(&tree)));
    pairing.free = pairing.new.extract_if(.., |part| part.is_free(old)).collect();
    Some(pairing)
}

/// Whether a part's file is unchanged, or has kept its position relative to the moved test.
pub fn has_its_place(old_test: &str, before: &str, new_test: &str, after: &str) -> bool {
    before == after
        || (before, after) == (old_test, new_test)
        || paths::relative(paths::parent(old_test), before) == paths::relative(paths::parent(new_test), after)
}

/// A sort key, outermost part first. A part's name includes the enclosing titles, so a longer one is nested deeper.
fn turn<'a>(part: &'a Locked, test_file: &str) -> (bool, usize, &'a str, usize, &'a str) {
    let (file, name) = (&*part.stored.file, &*part.stored.name);
    let unnumbered = name.rsplit_once(" #").filter(|(_, it)| it.parse::<u32>().is_ok()).map_or(name, |(name, _)| name);
    (file == test_file, file.len(), file, unnumbered.len(), name)
}

const SUITE: &str = "a suite";

/// A key for pairing code that does not depend on its file or on the enclosing titles.
fn role(tree: &Node) -> String {
    if tree.any(&|node| node.kind == Kind::Hole) && (tree.kind == Kind::Class || skips::registrar(tree).is_some()) {
        return SUITE.to_owned();
    }
    let first_word = || tree.walk().find(|node| !node.text.is_empty()).map(|node| format!("… {}", node.text));
    defined_name(tree).or_else(first_word).unwrap_or_default()
}

/// A suite that has no options, bases or subject.
fn is_only_a_title(part: &Locked) -> bool {
    part.tree().is_some_and(|tree| {
        tree.walk().skip(1).all(|node| match node.kind {
            Kind::Name => among("describe context suite", &node.text),
            kind => matches!(kind, Kind::Text | Kind::Lambda | Kind::Group | Kind::Token | Kind::Hole | Kind::Absent),
        })
    })
}

impl Pairing<'_> {
    /// Pairs the helpers that differ in their names alone, and returns those names.
    pub fn pair_renamed_helpers(&mut self) -> BTreeMap<String, String> {
        let called: Vec<Node> = self.pairs.iter().filter_map(|(old, _)| old.tree()).collect();
        let nameless = |part: &Locked| {
            let tree = part.tree().filter(|_| part.stored.kind == PartKind::Support)?;
            let value = tree
                .assignment()
                .map_or_else(|| tree.replaced(tree.kind, "", tree.children.clone()), |it| it.1.clone());
            Some((defined_name(&tree)?, value.digest()))
        };
        let mut names = BTreeMap::new();
        self.old.retain(|old| {
            let is_named = |name: &str| called.iter().any(|tree| tree.any(&|node| node.name() == Some(name)));
            let Some((name, digest)) = nameless(old).filter(|(name, _)| is_named(name)) else { return true };
            let Some(at) = self.new.iter().position(|new| nameless(new).is_some_and(|it| it.1 == digest)) else {
                return true;
            };
            let new = self.new.remove(at);
            names.extend(nameless(new).map(|(new_name, _)| (name, new_name)));
            self.pairs.push((old, new));
            false
        });
        names
    }
}
