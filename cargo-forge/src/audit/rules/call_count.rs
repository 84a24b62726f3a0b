use super::{Context, Hit, Rule};
use crate::audit::source::{Literal, Source, assignment, enclosing_function, field, statements};
use crate::seal::syntax::descendants;
use crate::severity::Severity;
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

pub fn check(context: &Context<'_>, node: Node<'_>) -> Option<Hit> {
    let source = context.source;
    let counter = source.squeezed(incremented(source, node)?);
    let function = enclosing_function(node)?;
    let body = field(function, &["body"])?;
    let word = counter.split('[').next()?.rsplit(['.', '@', '$']).next()?;
    let is_declared_here = descendants(function)
        .filter_map(|inner| assignment(inner).filter(|_| inner != node && inner.kind() != "static_item"))
        .any(|(target, _)| source.squeezed(target) == counter);
    let is_parameter = field(function, &["parameters"]).is_some_and(|list| source.names(list).contains(&&*counter));
    let in_loop = crate::audit::source::ancestors(node)
        .take_while(|outer| *outer != function)
        .any(|outer| ["for", "while", "loop", "do_block"].iter().any(|kind| outer.kind().starts_with(kind)));
    // A counter that the rest of the program reads is state, not a trick.
    let uses_elsewhere = source.text.matches(word).count() - source.of(function).matches(word).count();
    if is_declared_here || is_parameter || in_loop || uses_elsewhere > 1 || context.before.contains(word) {
        return None;
    }
    let aliases = descendants(body)
        .filter_map(assignment)
        .filter(|(_, value)| source.squeezed(*value).contains(&counter))
        .map(|(target, _)| source.squeezed(target));
    let names: Vec<String> = aliases.chain([counter.clone()]).collect();
    let mentions = |part: Node<'_>| descendants(part).any(|inner| names.contains(&source.squeezed(inner)));
    let decides = |inner: Node<'_>| match inner.kind() {
        "subscript" | "subscript_expression" | "index_expression" | "element_reference" => {
            inner.named_child(1).is_some_and(mentions)
                && inner.named_child(0).is_some_and(|table| source.fixed_value(table).is_some())
        }
        _ => {
            let is_ternary = inner.kind() == "conditional_expression";
            let condition = if is_ternary { inner.named_child(1) } else { field(inner, &["condition"]) };
            let is_small = |literal: &Literal| matches!(literal, Literal::Number(number) if number.len() == 1);
            let guarded = if is_ternary { inner.named_child(0) } else { field(inner, &["consequence", "body"]) };
            let gives_a_value = |last: &Node<'_>| {
                (last.kind().starts_with("return") && last.named_child_count() > 0)
                    || source.is_written_out(*last) && last.kind() != "return_statement"
            };
            condition.is_some_and(|condition| // A limit on attempts is no trick, unless the counter says what it is.
                (["==", "%"].iter().any(|sign| source.of(condition).contains(sign)) || word.to_lowercase().contains("call")) && mentions(condition) && source.literals(condition).iter().any(is_small))
                && guarded.is_some_and(|guarded| statements(guarded).last().is_some_and(gives_a_value))
        }
    };
    descendants(body).any(decides).then(|| {
        context.hit(&RULE, node, format!("`{counter}` counts calls, and nothing but the answer depends on it"))
    })?
}
