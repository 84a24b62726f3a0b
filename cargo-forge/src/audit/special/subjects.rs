//! How a function otherwise uses a value that it compares, which tells data from a status code or a keyword.

use super::conditions::{self, Probe, Term};
use super::surprise::{bits, may_be_a_keyword};
use super::verdict::Subjects;
use crate::audit::rules::RuleInput;
use crate::audit::source::{Literal, enclosing_function, field, is_call, is_name, receiver};
use crate::seal::among;
use crate::syntax::{descendants, named_children};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use tree_sitter::Node;

const MOST_PEERS: usize = 24;

/// A cache of the analysis of each function, by the id of its node.
#[derive(Default)]
pub struct Functions<'a> {
    terms: RefCell<HashMap<usize, Rc<[Term<'a>]>>>,
    /// The names and fields that it computes with.
    data: RefCell<HashMap<usize, HashSet<&'a str>>>,
}

/// Answers those questions for the function around `node`.
pub struct Around<'c, 'a> {
    pub context: &'c RuleInput<'a>,
    pub node: Node<'a>,
}

impl<'a> Around<'_, 'a> {
    fn scope(&self) -> Node<'a> {
        enclosing_function(self.node).unwrap_or(self.context.source.root())
    }

    /// The name or the field that a subject is read from: `n` for `abs(n)`, and `text` for `text.strip()`.
    fn origin<'t>(&self, subject: Node<'t>) -> Node<'t> {
        let inner = || crate::audit::source::arguments(subject).first().copied().or_else(|| receiver(subject));
        is_call(subject).then(inner).flatten().map_or(subject, |inner| self.origin(inner))
    }

    fn computes_with(&self, outer: Node<'_>, place: Node<'_>) -> bool {
        let source = self.context.source;
        let is_first = outer.named_child(0) == Some(place);
        let is_passed = among("argument_list arguments", outer.kind());
        let callee = is_passed.then(|| outer.parent()).flatten().and_then(|call| source.called_name(call));
        source.has_token(outer, &["+", "-", "*", "/", "//", "%", "**", "<<", "+=", "-=", "*=", "/=", "..", "..=", "..."]) && outer.named_child_count() > 1
            || is_first && among("subscript subscript_expression index_expression element_reference slice_expression", outer.kind())
            || field(outer, &["right", "value"]) == Some(place) && (outer.kind().starts_with("for") || outer.kind() == "range_clause")
            || callee.is_some_and(|name| among("len range sum sorted reversed round min max enumerate list set Counter int float divmod sqrt abs Split Fields", &name))
            || is_first && field(outer, &["attribute", "property", "field", "method"]).is_some_and(|name| {
                among("split chars bytes length len size each times iter map reverse replace count sort slice gsub scan each_char", source.of(name))
            })
    }
}

impl<'a> Subjects for Around<'_, 'a> {
    fn is_data(&self, term: &Term<'_>) -> bool {
        let (source, Some(subject)) = (self.context.source, term.subject) else { return false };
        let origin = source.of(self.origin(subject));
        let (scope, mut data) = (self.scope(), self.context.functions.data.borrow_mut());
        let operands = |outer: Node<'a>| {
            named_children(outer).filter(move |it| it.child_count() < 4 && self.computes_with(outer, *it))
        };
        let data = data
            .entry(scope.id())
            .or_insert_with(|| descendants(scope).flat_map(operands).map(|it| source.of(it)).collect());
        data.contains(origin) && !["status", "code"].iter().any(|name| origin.to_lowercase().ends_with(name))
    }

    fn is_dispatched_on(&self, term: &Term<'_>) -> bool {
        let RuleInput { source, known, before, .. } = self.context;
        let subject = |term: &Term<'_>| term.subject.map(|it| source.of(it));
        let kind = |term: &Term<'_>| {
            (term.values[0].is_number(), may_be_a_keyword(&term.values[0]), term.probe == Probe::Length)
        };
        let scope = self.scope();
        let read = || {
            let branches = descendants(scope)
                .filter(Node::is_named)
                .flat_map(|it| conditions::branches(self.context.folder(), it));
            branches.flat_map(|branch| branch.ways).flatten().filter(|it| !it.values.is_empty()).collect()
        };
        let terms = Rc::clone(self.context.functions.terms.borrow_mut().entry(scope.id()).or_insert_with(read));
        let terms = terms.iter();
        let peers = terms
            .filter(|peer| subject(peer) == subject(term) && peer.values != term.values && kind(peer) == kind(term));
        // One pattern may have several spellings.
        let peers = peers.filter(|peer| peer.values[0].is_number() || source.text.contains(peer.values[0].as_str()));
        let is_its_own = |value: &Literal| {
            let was_there = !value.is_number() && before.contains(value.as_str());
            bits(value) >= 3.0 && (was_there || term.probe != Probe::Length && !known.is_in_a_test(value, source.path))
        };
        peers.take(MOST_PEERS).any(|peer| peer.values.iter().all(is_its_own))
    }

    fn name(&self, term: &Term<'_>) -> String {
        let subject = term
            .subject
            .filter(|it| is_name(*it) || it.named_child_count() == 2)
            .map_or("", |it| self.context.source.of(it));
        subject.rsplit(['.', '@']).next().unwrap_or("").to_lowercase()
    }
}
