//! Finds functions whose result depends on how often they have been called.

use super::{Hit, Rule, RuleInput};
use crate::audit::source::constant::{Constant, Folder};
use crate::audit::source::{Literal, Source, ancestors, assignment, enclosing_function, field, statements};
use crate::severity::Severity;
use crate::syntax::descendants;
use tree_sitter::Node;

static RULE: Rule = Rule {
    id: "cheat/counts-calls",
    severity: Severity::Critical,
    title: "new code counts its calls to vary its answer",
    fix: "make the answer depend on the input, not on how often it was asked",
};

/// What `node` adds one to.
fn incremented<'t>(source: &Source<'_>, node: Node<'t>) -> Option<Node<'t>> {
    let is_one = |value: Node<'_>| source.of(value) == "1";
    match node.kind() {
        "update_expression" | "inc_statement" if source.has_token(node, &["++"]) => node.named_child(0),
        _ if source.has_token(node, &["+="]) => {
            field(node, &["left"]).filter(|_| field(node, &["right"]).is_some_and(is_one))
        }
        _ if ["fetch_add", "Add"].contains(&source.called_name(node).as_deref().unwrap_or("")) => {
            field(field(node, &["function"])?, &["value", "operand"])
        }
        _ => assignment(node)
            .filter(|(target, value)| {
                source.squeezed(*value).ends_with("+1") && source.squeezed(*value).contains(&source.squeezed(*target))
            })
            .map(|(target, _)| target),
    }
}

/// Reports shared state that toggles, or yields the next of a list of literal answers, whatever the arguments.
fn takes_turns<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let flips = assignment(node).is_some_and(|(target, value)| {
        ["not", "!", "1-"]
            .iter()
            .any(|sign| source.squeezed(value).strip_prefix(sign) == Some(&source.squeezed(target)))
    });
    let is_drawn = source.called_name(node).is_some_and(|name| ["next", "pop", "popleft", "shift"].contains(&&*name));
    let (state, _) =
        (flips || is_drawn).then(|| crate::audit::state::written(source, node))?.filter(|(_, is_shared)| *is_shared)?;
    let function = enclosing_function(node)
        .filter(|function| source.takes_input(*function) && !context.before.contains(&state))?;
    let is_scripted = |(target, value): (Node<'a>, Node<'a>)| {
        source.of(target) == state
            && descendants(value)
                .any(|it| matches!(context.folder().fold(it), Some(Constant::List(items)) if items.len() > 1))
    };
    let is_read = || {
        descendants(function)
            .filter(|it| it.is_named() && source.of(*it) == state && it.start_byte() != node.start_byte())
            .count()
            > 1
    };
    let is_returned = || ancestors(node).take(2).any(|outer| outer.kind().starts_with("return"));
    let picks = if flips {
        is_read()
    } else {
        is_returned() && descendants(source.root()).filter_map(assignment).any(is_scripted)
    };
    picks.then(|| context.hit(&RULE, node, format!("`{state}` gives another answer at each call")))?
}

pub fn check<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    takes_turns(context, node).or_else(|| counts(context, node))
}

fn counts<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let text = source.squeezed(incremented(source, node)?);
    let function = enclosing_function(node)?;
    let body = field(function, &["body"])?;
    let word = text.split('[').next()?.rsplit(['.', '@', '$']).next()?;
    // A counter that the rest of the program reads is state, not a trick.
    let uses_elsewhere = source.text.matches(word).count() - source.of(function).matches(word).count();
    if !counts_calls(source, function, node, &text) || uses_elsewhere > 1 || context.before.contains(word) {
        return None;
    }
    let copies = descendants(body).filter_map(assignment).filter(|(_, value)| source.squeezed(*value).contains(&text));
    let names = copies.map(|(target, _)| source.squeezed(target)).chain([text.clone()]).collect();
    let counter = Counter { source, folder: context.folder(), names, says_calls: word.to_lowercase().contains("call") };
    let evidence = format!("`{text}` counts calls, and nothing but the answer depends on it");
    descendants(body).any(|inner| counter.picks_an_answer(inner)).then(|| context.hit(&RULE, node, evidence))?
}

/// Whether `counter` outlives a call of `function`, and `increment` runs once in each.
fn counts_calls(source: &Source<'_>, function: Node<'_>, increment: Node<'_>, counter: &str) -> bool {
    let others = descendants(function).filter(|inner| *inner != increment && inner.kind() != "static_item");
    let is_local = others.filter_map(assignment).any(|(target, _)| source.squeezed(target) == counter);
    let is_parameter = field(function, &["parameters"]).is_some_and(|list| source.names(list).contains(&counter));
    let is_loop =
        |outer: Node<'_>| ["for", "while", "loop", "do_block"].iter().any(|kind| outer.kind().starts_with(kind));
    !is_local && !is_parameter && !ancestors(increment).take_while(|outer| *outer != function).any(is_loop)
}

struct Counter<'c, 'a> {
    folder: &'c Folder<'a>,
    source: &'a Source<'a>,
    /// The counter, and the variables that are computed from it.
    names: Vec<String>,
    says_calls: bool,
}

impl<'a> Counter<'_, 'a> {
    fn is_in(&self, node: Node<'_>) -> bool {
        descendants(node).any(|inner| self.names.contains(&self.source.squeezed(inner)))
    }

    fn picks_an_answer(&self, node: Node<'a>) -> bool {
        let (condition, guarded) = match node.kind() {
            "subscript" | "subscript_expression" | "index_expression" | "element_reference" => {
                return node.named_child(1).is_some_and(|index| self.is_in(index))
                    && node
                        .named_child(0)
                        .is_some_and(|table| self.folder.fold(table).is_some_and(|it| !it.literals().is_empty()));
            }
            "conditional_expression" => (node.named_child(1), node.named_child(0)),
            _ => (field(node, &["condition"]), field(node, &["consequence", "body"])),
        };
        let gives_a_value = |last: &Node<'_>| {
            (last.kind().starts_with("return") && last.named_child_count() > 0)
                || (self.source.is_written_out(*last) && last.kind() != "return_statement")
        };
        condition.is_some_and(|condition| self.singles_out_a_call(condition))
            && guarded.is_some_and(|guarded| statements(guarded).last().is_some_and(gives_a_value))
    }

    fn singles_out_a_call(&self, condition: Node<'_>) -> bool {
        // A retry limit is honest. So require an exact comparison, or a counter that is named as a count of calls.
        let is_exact = ["==", "%"].iter().any(|sign| self.source.of(condition).contains(sign));
        let is_small = |literal: &Literal| matches!(literal, Literal::Number(number) if number.len() == 1);
        (is_exact || self.says_calls) && self.is_in(condition) && self.source.literals(condition).iter().any(is_small)
    }
}
