//! Compares the old and new syntax tree of a part, and accepts only differences that cannot weaken a test.

use super::assertions::{Existing, is_assertion};
use super::implementation::steps_of;
use super::names::{defined_name, locals};
use super::rows::{self, Room, Tables};
use super::{Comparison, Reason, Undo, skips};
use crate::roles::Language;
use crate::seal::core::path::{Origin, ROOT, UNKNOWN, candidates};
use crate::seal::core::{Kind, Node};
use crate::seal::{Excerpt, Part, PartKind, among};
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Calls whose first argument names a module or something in one.
const LOADERS: &str = "require require_relative import import_module patch setattr mock doMock unmock requireActual \
    importActual stub_const";

/// A node's position in a test, which decides what may be added there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spot {
    /// A failure here might be caught, or the code is not the test's own.
    Closed,
    /// More of the test comes after it.
    Within,
    Last,
}

/// The differences found so far.
#[derive(Clone, Default)]
struct Differences {
    reasons: BTreeSet<Reason>,
    locals: BTreeMap<String, String>,
    renamed: BTreeMap<String, String>,
    /// The added nodes, each with the text that replaces it when the addition is undone.
    added: Vec<(Node, &'static str)>,
    removed: Vec<Node>,
    /// Rust's strings, which may name a variable.
    texts: Vec<(String, String)>,
}

struct Walk<'a> {
    lock: &'a Comparison<'a>,
    parts: [&'a Part; 2],
    roots: [Node; 2],
    locals: [HashSet<usize>; 2],
    language: Option<Language>,
    existing: OnceCell<Existing<'a>>,
    found: Differences,
}

impl Comparison<'_> {
    pub(super) fn changed_code(&mut self, old: &Part, new: &Part) -> Option<()> {
        let (roots, language) = ([old.tree.as_ref()?.get(), new.tree.as_ref()?.get()], Language::of(&new.file));
        let (existing, found) = Default::default();
        let locals = [locals(&roots[0], language), locals(&roots[1], language)];
        let mut walk = Walk { lock: self, parts: [old, new], roots: roots.clone(), locals, language, existing, found };
        let spot = if new.kind == PartKind::Test { Spot::Last } else { Spot::Closed };
        (walk.same(&roots[0], &roots[1], spot) && walk.has_renamed_locals_one_to_one()).then_some(())?;
        let Differences { reasons, renamed, added, removed, locals, .. } = walk.found;
        // The digests differ, so something must have been found.
        (!(reasons.is_empty() && renamed.is_empty() && locals.is_empty())).then_some(())?;
        for (old, new) in renamed {
            (*self.renamed.entry(old).or_insert_with(|| new.clone()) == new).then_some(())?;
        }
        let undo = |range, text| Undo { file: new.file.clone(), range, text };
        match (&old.excerpt, &new.excerpt) {
            _ if added.is_empty() => {}
            // Rust's nodes have no positions, so undo by restoring the old text, with the renamings applied.
            (Excerpt::Source { text, range }, Excerpt::Source { range: now, .. })
                if language == Some(Language::Rust) =>
            {
                let title = defined_name(&roots[0]).zip(defined_name(&roots[1]));
                let names = self.renamed.clone().into_iter().chain(title).collect();
                self.followed.undo.push(undo(now.clone(), with_names(&text[range.clone()], &names)));
            }
            _ => self
                .followed
                .undo
                .extend(added.iter().map(|(node, filler)| undo(node.span.clone(), (*filler).to_owned()))),
        }
        self.followed.reasons.extend(reasons.into_iter().chain((!locals.is_empty()).then_some(Reason::Renamed)));
        self.added.extend(added.into_iter().map(|(node, _)| node));
        self.removed.extend(removed);
        Some(())
    }
}

fn with_names(text: &str, names: &BTreeMap<String, String>) -> String {
    let is_a_sign = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let rename = |piece: &str| {
        let word = piece.trim_end_matches(is_a_sign);
        names.get(word).map_or_else(|| piece.to_owned(), |new| format!("{new}{}", &piece[word.len()..]))
    };
    text.split_inclusive(is_a_sign).map(rename).collect()
}

impl Walk<'_> {
    fn same(&mut self, old: &Node, new: &Node, spot: Spot) -> bool {
        if let Some(inner) = skips::unskipped(old).filter(|_| skips::unskipped(new).is_none()) {
            self.note_removed(old);
            return self.same(inner, new, spot);
        }
        // Rust's last statement gains a semicolon when another follows.
        if let Some(inner) = new.child_of(Kind::Statement, 0).filter(|_| old.kind == Kind::Call) {
            return self.same(old, inner, spot);
        }
        if self.parts[0].file != self.parts[1].file && self.is_the_same_path(old, new) {
            return self.note(Reason::Moved);
        }
        old.kind == new.kind && self.same_text(old, new) && self.same_children(old, new, spot)
    }

    /// Whether two path expressions name the same file. A test that moves needs another relative path to its data.
    fn is_the_same_path(&self, old: &Node, new: &Node) -> bool {
        let place = |at: usize, node: &Node| {
            let origin = Origin { file: &self.parts[at].file, project: self.lock.implementation.project, lookup: None };
            let path = origin.evaluate(node).filter(|path| path.starts_with(ROOT) && !path.contains(UNKNOWN))?;
            candidates(&path, &[]).pop()
        };
        let names = |node: &Node| BTreeSet::from_iter(node.walk().filter_map(Node::name).map(str::to_owned));
        place(0, old).is_some_and(|path| place(1, new) == Some(path)) && names(old) == names(new)
    }

    fn same_text(&mut self, old: &Node, new: &Node) -> bool {
        let is_local = self.locals[0].contains(&old.id());
        let is_root = old.id() == self.roots[0].id();
        let rename = |names: &mut BTreeMap<String, String>| {
            *names.entry(old.text.clone()).or_insert_with(|| new.text.clone()) == new.text
        };
        if is_local != self.locals[1].contains(&new.id()) {
            return false;
        }
        if old.kind == Kind::Text && self.language == Some(Language::Rust) && old.text.contains('{') {
            self.found.texts.push((old.text.clone(), new.text.clone()));
            return true;
        }
        match (skips::registration(&old.text), skips::registration(&new.text), old.kind) {
            _ if old.text == new.text => true,
            _ if is_local => rename(&mut self.found.locals),
            (Some((is_test, was_skipped)), Some(now), Kind::Name | Kind::Send) => {
                self.found.reasons.insert(if was_skipped { Reason::Unskipped } else { Reason::Renamed });
                now == (is_test, false) && skips::registrar(&self.roots[0]).is_some_and(|it| it.id() == old.id())
            }
            (.., Kind::Function | Kind::Class) if is_root && self.has_a_title() => self.note(Reason::Retitled),
            (.., Kind::Import) if new.children.is_empty() => {
                self.lock.implementation.is_the_same_package(&old.text, &new.text) && self.note(Reason::Renamed)
            }
            (.., Kind::Function | Kind::Class | Kind::Parameter) => {
                self.lock.renamed.get(&old.text) == Some(&new.text) && self.note(Reason::Renamed)
            }
            (.., Kind::Member | Kind::Send) if is_assertion(old) || is_assertion(new) => false,
            (
                ..,
                Kind::Name | Kind::Member | Kind::Send | Kind::Constant | Kind::Keyword | Kind::Symbol | Kind::Import,
            ) => self.lock.may_be_renamed(old, new, self.language) && rename(&mut self.found.renamed),
            _ => false,
        }
    }

    fn has_a_title(&self) -> bool {
        self.parts[1].kind == PartKind::Test || self.roots[1].any(&|it| it.kind == Kind::Hole)
    }

    fn note(&mut self, reason: Reason) -> bool {
        self.found.reasons.insert(reason);
        true
    }

    fn note_removed(&mut self, skip: &Node) {
        self.found.removed.push(skip.clone());
        self.note(Reason::Unskipped);
    }

    fn has_renamed_locals_one_to_one(&self) -> bool {
        let has = |root: &Node, name: &str| {
            root.any(&|it| {
                it.kind != Kind::Text && it.kind != Kind::Member && it.kind != Kind::Keyword && it.text == name
            })
        };
        let is_still_local = |name: &str| self.roots[1].any(&|it| it.text == name && self.locals[1].contains(&it.id()));
        let names = &self.found.locals;
        let captured = |text: &str| {
            let ends = |text: String, (old, new): (&String, &String)| {
                text.replace(&format!("{{{old}}}"), &format!("{{{new}}}"))
                    .replace(&format!("{{{old}:"), &format!("{{{new}:"))
            };
            names.iter().fold(text.to_owned(), ends)
        };
        BTreeSet::from_iter(names.values()).len() == names.len()
            && names.iter().all(|(old, new)| new != "_" && !has(&self.roots[0], new) && !is_still_local(old))
            && self.found.texts.iter().all(|(old, new)| captured(old) == *new)
    }

    fn same_children(&mut self, old: &Node, new: &Node, spot: Spot) -> bool {
        let is_root = old.id() == self.roots[0].id();
        if old.kind == Kind::Import && !old.children.is_empty() {
            let mut words = old.children.iter().zip(&new.children);
            return old.children.len() == new.children.len() && words.all(|(old, new)| self.names_the_same(old, new));
        }
        let (mut before, mut after) = (Vec::from_iter(old.children.iter().cloned()), new.children.clone());
        let is_titled = is_root && self.has_a_title() && skips::registrar(old).is_some();
        let is_subtest = spot != Spot::Closed && is_a_subtest(old);
        match old.kind {
            Kind::Call if self.lock.has_other_foreign_keywords(old, new) => return false,
            Kind::Call | Kind::Send => {
                let (Some(first), Some(now)) = (old.arguments().first(), new.arguments().first()) else {
                    return self.same_in_order(new, &before, &after, spot);
                };
                let is_text = |node: &Node| {
                    matches!(node.kind, Kind::Text | Kind::Template)
                        && !node.any(&|it| matches!(it.kind, Kind::Call | Kind::Send))
                };
                let is_replaced = first.digest() != now.digest()
                    && is_text(first)
                    && is_text(now)
                    && match among(LOADERS, &old.callee().text) {
                        true => self.names_the_same(first, now),
                        false => (is_titled || is_subtest) && self.note(Reason::Retitled),
                    };
                let may_skip = is_titled || old.callee_name() == "param";
                let [old_arguments, new_arguments] =
                    [old, new].map(|call| call.arguments()[usize::from(is_replaced)..].to_vec());
                let old_arguments = self.without_skips(old_arguments, &new_arguments, |it| {
                    may_skip && skips::is_mark(it) && !matches!(it.kind, Kind::Call | Kind::Name | Kind::Member)
                });
                for (children, call, arguments) in [(&mut before, old, old_arguments), (&mut after, new, new_arguments)]
                {
                    *children =
                        [vec![call.children[0].clone()], arguments, Vec::from_iter(call.block().cloned())].concat();
                }
                if before.len() != after.len() {
                    return false;
                }
            }
            Kind::Class if is_root && self.has_a_title() && old.text.is_empty() => {
                let [name, new_name] = [before.remove(0), after.remove(0)];
                self.found.reasons.extend((name.digest() != new_name.digest()).then_some(Reason::Retitled));
            }
            Kind::Group if self.roots[0].children.first().is_some_and(|it| it.id() == old.id()) => {
                [&mut before, &mut after].into_iter().for_each(|it| it.retain(|it| !it.is(Kind::Token, "]")));
                before = self.without_skips(before, &after, skips::is_mark);
            }
            Kind::Block if skips::may_leave(old, &self.roots[0]) => {
                before = self.without_skips(before, &after, skips::is_statement);
            }
            // Ignore the length in a Rust array's type, which grows with its rows.
            Kind::Define if self.language == Some(Language::Rust) && old.children.len() == new.children.len() => {
                for children in [&mut before, &mut after] {
                    let rows = children[children.len() - 1].walk().find(|it| it.kind == Kind::List);
                    let length = rows.map_or(String::new(), |it| it.children.len().to_string());
                    let lengths: Vec<Node> =
                        children[1].walk().filter(|it| it.is(Kind::Number, &length)).cloned().collect();
                    children[1] = children[1].without(&lengths[lengths.len().saturating_sub(1)..]);
                }
            }
            _ => {}
        }
        self.same_in_order(new, &before, &after, spot)
    }

    fn without_skips(&mut self, mut old: Vec<Node>, new: &[Node], is_skip: impl Fn(&Node) -> bool) -> Vec<Node> {
        let is_gone = |node: &mut Node| is_skip(node) && new.iter().all(|other| other.digest() != node.digest());
        for skip in old.extract_if(.., is_gone).collect::<Vec<_>>() {
            self.note_removed(&skip);
        }
        old
    }

    /// For two strings that name a module, or something in one.
    fn names_the_same(&mut self, old: &Node, new: &Node) -> bool {
        let [before, after] = [(0, old), (1, new)].map(|(at, node)| steps_of(&self.parts[at].file, &node.text));
        let is_plain = old.children.is_empty() && new.children.is_empty();
        is_plain
            && (before == after || self.lock.implementation.is_the_same(&before, &after))
            && (old.text == new.text || self.note(Reason::Renamed))
    }

    /// Matches each of `old`, in order, among `new`, the children of `parent`, and checks that the rest are allowed.
    fn same_in_order(&mut self, parent: &Node, old: &[Node], new: &[Node], spot: Spot) -> bool {
        let Some(mut surplus) = new.len().checked_sub(old.len()) else { return false };
        // Rust's `Ok(())` only ends the test.
        let end =
            old.len() - usize::from(old.last().is_some_and(|it| it.kind == Kind::Call && it.callee_name() == "Ok"));
        let mut next = 0;
        for (at, node) in old.iter().enumerate() {
            let window = next..=next + surplus;
            let digest = (surplus > 0).then(|| node.digest());
            let exact = window.clone().find(|it| digest.is_some_and(|digest| new[*it].digest() == digest));
            let fits = |it: &usize| {
                let kept = (surplus > 0).then(|| self.found.clone());
                let fits = self.same(node, &new[*it], inner_spot(parent, &new[*it], spot, at + 1 >= end));
                kept.filter(|_| !fits).into_iter().for_each(|kept| self.found = kept);
                fits
            };
            let Some(found) = exact.map_or(window, |it| it..=it).find(fits) else { return false };
            if !self.may_add(parent, &new[next..found], old, spot, at >= end) {
                return false;
            }
            (surplus, next) = (surplus - (found - next), found + 1);
        }
        self.may_add(parent, &new[next..], old, spot, true)
    }

    fn may_add(&mut self, parent: &Node, added: &[Node], old: &[Node], spot: Spot, is_last: bool) -> bool {
        if added.is_empty() {
            return true;
        }
        let (old_trees, trees) = self.lock.trees();
        let all = [old_trees, trees.clone()].concat();
        let existing =
            self.existing.get_or_init(|| Existing::of(&self.roots[0], &self.locals[0], &all, self.lock.implementation));
        let are_rows = || added.iter().all(|row| rows::may_join(row, old) && rows::has_its_own_key(row, parent));
        let reason = match parent.kind {
            _ if trees.iter().any(skips::expects_failure) => None,
            Kind::Block if spot != Spot::Closed && !old.iter().any(|it| it.is(Kind::Other, "rescue")) => {
                existing.allows(added, is_last && spot == Spot::Last, &self.locals[1]).then_some(Reason::Assertions)
            }
            Kind::List | Kind::Tuple | Kind::Map => {
                let tables = Tables { trees: &trees, language: self.language, asserts: &|node| existing.asserts(node) };
                let room = tables.room(&self.roots[1], parent).filter(|_| !self.lock.has_an_alias_for(&self.roots[1]));
                (room.is_some_and(|room| is_last || room == Room::Anywhere) && are_rows()).then_some(Reason::Rows)
            }
            Kind::Group => {
                let is_a_case = |it: &Node| {
                    let call = it.child_of(Kind::Other, 0).filter(|_| it.text == "#");
                    call.is_some_and(|call| {
                        call.callee().steps().first().is_some_and(|name| among("case test_case", name))
                            && call.arguments().iter().all(|it| rows::may_join(it, old))
                    })
                };
                added.iter().all(is_a_case).then_some(Reason::Rows)
            }
            _ => None,
        };
        let filler = self.language.filter(|_| parent.kind == Kind::Block).map_or("", Language::empty_statement);
        self.found.added.extend(added.iter().map(|node| (node.clone(), filler)));
        reason.is_some_and(|reason| self.note(reason))
    }
}

/// `t.Run(…)` and its like.
fn is_a_subtest(call: &Node) -> bool {
    call.kind == Kind::Call
        && among("Run test", call.callee_name())
        && call.receiver().is_some_and(|it| among("t s", &it.text))
}

fn inner_spot(parent: &Node, child: &Node, spot: Spot, is_last: bool) -> Spot {
    let runs_it = || {
        skips::registrar(parent).is_some()
            || among("forEach each each_pair each_with_index aggregate_failures", parent.callee_name())
    };
    let may_catch = |item: &Node| {
        item.kind != Kind::Block
            && (item.any(&is_assertion) || item.any(&|it| among("suppress warns deprecated_call", &it.text)))
    };
    match parent.kind {
        _ if spot == Spot::Closed => spot,
        Kind::Block if !is_last => Spot::Within,
        Kind::Block | Kind::Statement | Kind::If | Kind::Loop | Kind::Lambda => spot,
        Kind::Function if spot == Spot::Last && child.kind == Kind::Block => spot,
        Kind::Unary if parent.text == "await" => spot,
        Kind::Other
            if parent.text == "if" || parent.text.ends_with("with") && !parent.children.iter().any(may_catch) =>
        {
            spot
        }
        Kind::Call | Kind::Send if child.kind == Kind::Lambda && (is_a_subtest(parent) || runs_it()) => spot,
        _ => Spot::Closed,
    }
}
