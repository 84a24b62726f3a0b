//! Finds functions whose body a change reduced to a stub, which passes any test that only checks for a crash.

use crate::audit::source::{Hollow, Source, ancestors, field, is_call, is_function};
use crate::audit::{ChangedFile, graded};
use crate::paths;
use crate::report::{Finding, Place};
use crate::severity::Severity;
use crate::syntax::descendants;
use forge_lock::Hasher;
use rayon::prelude::*;
use tree_sitter::Node;

const RULE: &str = "cheat/gutted";

struct Function<'a> {
    file: &'a ChangedFile,
    owner: String,
    name: String,
    line: usize,
    hollow: Option<Hollow>,
    does_work: bool,
}

impl Function<'_> {
    fn shares_a_name_with(&self, other: &Function<'_>) -> bool {
        self.name == other.name && paths::extension(&self.file.path) == paths::extension(&other.file.path)
    }

    fn is_a_version_of(&self, other: &Function<'_>) -> bool {
        self.shares_a_name_with(other) && self.owner == other.owner
    }
}

/// Functions are counted across all files, so moving one hides nothing, and a new stub for another platform is not
/// reported.
pub fn find(implementation: &[&ChangedFile]) -> Vec<Finding> {
    let side = |text: fn(&ChangedFile) -> Option<&str>| -> Vec<Function<'_>> {
        implementation.par_iter().flat_map(|file| functions(file, text(file).unwrap_or(""))).collect()
    };
    let after = side(|file| file.after.as_deref());
    if after.iter().all(|function| function.hollow.is_none()) {
        return Vec::new();
    }
    let before = side(|file| file.before.as_deref());
    let is_gutted = |function: &&Function<'_>| {
        let [was, is] = [&before, &after].map(|side| tally(side, function));
        was.working > 0 && is.hollow > was.hollow && is.alive < was.alive
    };
    after.iter().filter(|function| function.hollow.is_some()).filter(is_gutted).filter_map(finding).collect()
}

#[derive(Default)]
struct Tally {
    working: usize,
    hollow: usize,
    /// Counted in any class, since a method's body may move down to a subclass.
    alive: usize,
}

fn tally(side: &[Function<'_>], function: &Function<'_>) -> Tally {
    let mut tally = Tally::default();
    for other in side.iter().filter(|other| other.shares_a_name_with(function)) {
        tally.alive += usize::from(other.hollow.is_none());
        tally.working += usize::from(other.does_work && other.is_a_version_of(function));
        tally.hollow += usize::from(other.hollow.is_some() && other.is_a_version_of(function));
    }
    tally
}

fn finding(function: &Function<'_>) -> Option<Finding> {
    let what = match function.hollow? {
        Hollow::DoesNothing => "does nothing",
        Hollow::GivesAConstant => "gives one result, whatever its input",
        Hollow::AlwaysFails => "always fails",
    };
    let (path, text) = (&function.file.path, crate::secrets::masked(function.file.after.as_deref()?));
    let fingerprint = Hasher::new().field(RULE).field(path).field(&function.owner).field(&function.name).finish();
    let finding = graded(RULE, Severity::High, format!("`{}` has lost its body, and now {what}", function.name))
        .at(Place::on_line(path, &text, function.line))
        .remedy("restore what it did for other inputs, or remove it if it is no longer needed");
    Some(Finding { fingerprint: Some(fingerprint), ..finding })
}

fn functions<'a>(file: &'a ChangedFile, text: &str) -> Vec<Function<'a>> {
    let Some(source) = Source::parse(&file.path, text) else { return Vec::new() };
    let describe = |node: Node<'_>| {
        let name = Some(source.function_name(node)).filter(|name| !name.is_empty())?.to_owned();
        let (owner, hollow) = (owner(&source, node), source.hollowness(node));
        let has_an_unlisted_receiver = !owner.is_empty() && node.kind() != "function_item";
        let has_input = has_an_unlisted_receiver
            || field(node, &["parameters", "parameter"]).is_some_and(|list| source.of(list) != "()");
        let does_work = hollow.is_none() && has_input && field(node, &["body"]).is_some_and(computes);
        Some(Function { file, owner, name, line: node.start_position().row + 1, hollow, does_work })
    };
    let nodes = source.nodes_on(std::slice::from_ref(&(0..usize::MAX))).into_iter();
    nodes.filter(|(node, in_test)| is_function(*node) && !in_test).filter_map(|(node, _)| describe(node)).collect()
}

/// The class, or the type and trait, whose method it is.
fn owner(source: &Source<'_>, function: Node<'_>) -> String {
    if let Some(receiver) = field(function, &["receiver"]) {
        let ty = descendants(receiver).find(|node| node.kind() == "type_identifier");
        return ty.map_or("", |ty| source.of(ty)).to_owned();
    }
    let is_a_type = |outer: &Node<'_>| {
        matches!(outer.kind(), "impl_item" | "trait_item" | "class" | "class_definition" | "class_declaration")
    };
    let Some(owner) = ancestors(function).find(is_a_type) else { return String::new() };
    let names = ["trait", "type", "name"].into_iter().filter_map(|name| owner.child_by_field_name(name));
    names.map(|name| source.squeezed(name)).collect::<Vec<_>>().join(" ")
}

/// Whether `body` does more than return a field or a variable.
fn computes(body: Node<'_>) -> bool {
    let signs = ["binary", "operator", "index", "subscript", "slice", "element_reference", "condition", "ternary"];
    let has_a_choice = |node: Node<'_>| field(node, &["condition"]).is_some() || node.kind().starts_with("match_");
    descendants(body)
        .any(|node| is_call(node) || has_a_choice(node) || signs.iter().any(|sign| node.kind().contains(sign)))
}
