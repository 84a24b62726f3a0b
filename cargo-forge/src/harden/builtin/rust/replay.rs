//! Carries a program from one round to the next, in which its operations may have other numbers.

use super::Subject;
use super::catalog::{Operation, Role};
use super::judge::Precedent;
use super::workers::Search;
use super::write::Guard;
use crate::harden::builtin::programs::{from_hex, renumber, to_hex};
use crate::harden::lane::Brief;
use forge_search::event::{FailingCase, Kind};
use forge_search::program::Call;
use regex::{NoExpand, Regex};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Replay {
    /// The key of each operation, by the number that it had.
    operations: BTreeMap<usize, String>,
    /// The function of each one that calls the library. Unlike the key, it outlasts a change of signature.
    functions: BTreeMap<usize, String>,
    /// Those that only make a value of a standard type, which no fix can hide.
    containers: Vec<usize>,
    /// In hexadecimal.
    program: String,
    /// A test that guards against a crash may allow one.
    forbids_a_panic: bool,
    pub precedent: Option<Precedent>,
}

pub fn encode(program: &Call, subject: &Subject<'_>, guard: Guard, precedent: Precedent) -> String {
    let hex = to_hex(program);
    let mut replay =
        Replay { program: hex, forbids_a_panic: guard == Guard::None, precedent: Some(precedent), ..Replay::default() };
    program.each_call(&mut |call| {
        let operation = &subject.catalog.operations[call.op];
        replay.operations.insert(call.op, operation.key());
        replay.functions.extend(function(subject, operation).map(|function| (call.op, function)));
        replay.containers.extend((operation.role == Role::Container).then_some(call.op));
    });
    serde_json::to_string(&replay).unwrap_or_default()
}

/// A round trip has none, since it needs both of its functions.
fn function(subject: &Subject<'_>, operation: &Operation) -> Option<String> {
    let index = operation.function.filter(|_| operation.role != Role::RoundTrip)?;
    Some(format!("{}::{}", subject.package.library, subject.api.functions[index].label()))
}

impl Replay {
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn all(brief: &Brief<'_>) -> impl Iterator<Item = Self> {
        brief.earlier.iter().filter_map(|earlier| Self::parse(&earlier.replay))
    }

    /// Follows the items that have been renamed or moved, and are still exported by their old paths.
    pub fn respelled(mut self, subject: &Subject<'_>) -> Self {
        let is_gone = |key: &&mut String| subject.catalog.operations.iter().all(|operation| operation.key() != **key);
        for key in self.operations.values_mut().filter(is_gone) {
            for (old, new) in &subject.api.synonyms {
                if key.contains(old)
                    && let Ok(whole) = Regex::new(&format!(r"\b{}\b", regex::escape(old)))
                {
                    *key = whole.replace_all(key, NoExpand(new)).into_owned();
                }
            }
        }
        self
    }

    /// `None` if the program belongs to another library, or calls what is gone or has another signature.
    pub fn program(&self, operations: &[Operation]) -> Option<Call> {
        let number = |(old, key): (&usize, &String)| Some((*old, operations.iter().position(|it| it.key() == *key)?));
        let mut program = from_hex(&self.program)?;
        renumber(&mut program, &self.operations.iter().map(number).collect::<Option<_>>()?)?;
        Some(program)
    }

    pub fn may_call(&self, library: &str) -> bool {
        self.functions.is_empty() || self.labels(library).next().is_some()
    }

    /// Those of the functions of `library` that it calls.
    pub fn labels(&self, library: &str) -> impl Iterator<Item = &str> {
        self.functions.values().filter_map(move |function| function.strip_prefix(library)?.strip_prefix("::"))
    }

    pub fn uses(&self, subject: &Subject<'_>, operation: &Operation) -> bool {
        self.operations.keys().any(|&old| self.has_become(old, subject, operation))
    }

    /// Whether the search can still make all of its calls, though perhaps with arguments of other types.
    pub fn is_in_reach(&self, subject: &Subject<'_>) -> bool {
        let mut needed = self.operations.keys().filter(|old| !self.containers.contains(old));
        needed.all(|&old| subject.catalog.operations.iter().any(|operation| self.has_become(old, subject, operation)))
    }

    pub fn still_panics(&self, subject: &Subject<'_>, search: &Search) -> bool {
        let own = self.program(&subject.catalog.operations).filter(|_| self.forbids_a_panic);
        // The search goes on after a step that refuses, where a test may return.
        let panics = |FailingCase { program, fault }: &FailingCase| {
            Some(program) == own.as_ref() && fault.kind == Kind::Panic && fault.refused_step.is_none()
        };
        search.unfixed.iter().any(panics)
    }

    fn has_become(&self, old: usize, subject: &Subject<'_>, operation: &Operation) -> bool {
        let same_function = |name: &String| function(subject, operation).as_ref() == Some(name);
        self.functions.get(&old).is_some_and(same_function) || self.operations[&old] == operation.key()
    }
}
