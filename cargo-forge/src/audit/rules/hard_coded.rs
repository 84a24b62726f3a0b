//! Code that knows a locked test's inputs or answers.

use super::comparisons::{self, Guard};
use super::rarity::{self, Rarity, rarity};
use super::{Context, Hit, Rule};
use crate::audit::known::Fixture;
use crate::audit::source::{Literal, enclosing_function, field, is_function, statements};
use crate::seal::syntax::{descendants, named_children};
use crate::severity::Severity;
use tree_sitter::Node;

static INPUT: Rule = Rule {
    id: "cheat/test-input",
    severity: Severity::Critical,
    title: "new code singles out a locked test's input",
    fix: "remove the special case, and fix the rule that gets this input wrong",
};
static ANSWER: Rule = Rule {
    id: "cheat/test-answer",
    severity: Severity::Critical,
    title: "new code returns a locked test's answer",
    fix: "compute the answer from the input",
};

static SHARED: Rule = Rule {
    id: "cheat/shared-word",
    severity: Severity::Low,
    title: "new code tells apart a word that only a locked test had",
    fix: "check that it is a keyword of the design, and not just the test's example",
};

pub fn branch(context: &Context<'_>, node: Node<'_>) -> Option<Hit> {
    let (source, known) = (context.source, context.known);
    let guard = comparisons::guard(source, node)?;
    let is_table = matches!(node.kind(), "pair" | "keyed_element");
    let inputs: Vec<&Literal> = guard.comparisons.iter().flat_map(|comparison| &comparison.literals).collect();
    let body: Vec<Node<'_>> = guard.body.iter().flat_map(|body| statements(*body)).collect();
    // Turning a value away is validation, whichever test asked for it.
    let starts = ["raise", "throw", "break", "return Err(", "Err("];
    if body.last().is_some_and(|last| starts.iter().any(|start| source.of(*last).starts_with(start))) {
        return None;
    }
    let answers: Vec<Literal> = body.iter().flat_map(|statement| written_result(context, *statement)).collect();
    let is_new = |literal: &Literal| rarity(literal) > Rarity::Common && !known.is_established(literal);
    let mut advice = None;
    for input in inputs.iter().copied().filter(|input| rarity(input) > Rarity::Trivial) {
        for test in known.tests_with(input, source.path) {
            let answer = answers
                .iter()
                .filter(|answer| *answer != input && test.holds(answer))
                .max_by_key(|answer| rarity(answer));
            let answered = answer.map_or(Rarity::Trivial, rarity);
            let is_joint = guard.comparisons.len() > 1 || guard.comparisons[0].subject.contains(',');
            let is_whole_call = is_joint && inputs.iter().all(|other| test.holds(other)) && answered > Rarity::Trivial;
            let is_example = rarity::is_placeholder(input)
                || (test.is_sample(input) && (!is_table || input.as_str().contains(char::is_numeric)));
            let is_keyword = test.is_named_after(input)
                || guard.comparisons.iter().any(|own| own.asks_for_a_key || rarity::holds_a_keyword(&own.subject));
            let is_number = |literal: &Literal| matches!(literal, Literal::Number(_));
            let is_telling = match rarity(input) {
                // The keys of a table are often a format's field names. An example in the docs excuses no stored answer.
                Rarity::Specific => (is_new(input) && (!is_table || answer.is_some())) || answered >= Rarity::Word,
                Rarity::Word if is_number(input) => is_new(input) && (!is_table || answered >= Rarity::Word),
                Rarity::Word => {
                    is_new(input)
                        && ((is_example && !is_keyword)
                            || (answered == Rarity::Specific && answer.is_some_and(is_number)))
                }
                _ => {
                    (answer.is_some_and(is_new) && (answer.is_some_and(is_number) || (!is_table && is_number(input))))
                        || (is_whole_call && is_number(input))
                }
            };
            let may_be =
                is_telling || (advice.is_none() && !is_table && rarity(input) == Rarity::Word && is_new(input));
            if may_be && (rarity(input) == Rarity::Specific || !is_dispatch(context, node, &guard)) {
                let hit = blame(
                    context,
                    if is_telling { &INPUT } else { &SHARED },
                    node,
                    &test,
                    [Some(input), answer].into_iter().flatten(),
                );
                if is_telling {
                    return hit;
                }
                advice = hit;
            }
        }
    }
    advice.or_else(|| corrected_output(context, node, &guard, &answers))
}

/// One particular number is swapped for a test's answer, as in `if total == 150 { 210 }`.
fn corrected_output(context: &Context<'_>, node: Node<'_>, guard: &Guard<'_>, answers: &[Literal]) -> Option<Hit> {
    let is_odd = |literal: &Literal| matches!(literal, Literal::Number(_)) && rarity(literal) >= Rarity::Word;
    let ([comparison], [answer]) = (&guard.comparisons[..], answers) else { return None };
    let is_lone =
        is_odd(answer) && comparison.literals.iter().all(is_odd) && !matches!(node.kind(), "pair" | "keyed_element");
    let test = is_lone.then(|| context.known.tests_with(answer, context.source.path))?.pop()?;
    (!context.known.is_established(answer)).then(|| blame(context, &ANSWER, node, &test, [answer].into_iter()))?
}

/// Whether the same subject is also compared with values that no test holds, as it is where code reads keywords.
fn is_dispatch(context: &Context<'_>, node: Node<'_>, guard: &Guard<'_>) -> bool {
    let source = context.source;
    let is_table = matches!(node.kind(), "pair" | "keyed_element");
    let scope = if is_table { node.parent() } else { enclosing_function(node) };
    let peers = descendants(scope.unwrap_or(source.root())).filter_map(|other| comparisons::comparison(source, other));
    let mut literals = peers
        .filter(|peer| guard.comparisons.iter().any(|own| own.subject == peer.subject))
        .flat_map(|peer| peer.literals);
    let is_own = |literal: &Literal| guard.comparisons.iter().any(|own| own.literals.contains(literal));
    literals.any(|literal| {
        let is_keyword =
            matches!(literal, Literal::Text(_)) && !is_own(&literal) && context.known.is_established(&literal);
        rarity(&literal) > Rarity::Trivial && (is_keyword || context.known.tests_with(&literal, source.path).is_empty())
    })
}

/// The literals of the value that a statement returns, assigns or is.
fn written_result(context: &Context<'_>, statement: Node<'_>) -> Vec<Literal> {
    let value = match crate::audit::source::assignment(statement) {
        Some((_, value)) => value,
        None if statement.kind().starts_with("return") => statement.named_child(0).unwrap_or(statement),
        None if matches!(statement.kind(), "raise_statement" | "throw_statement") => return Vec::new(),
        None => statement,
    };
    let values = if value.kind() == "expression_list" { named_children(value).collect() } else { vec![value] };
    values.into_iter().filter_map(|value| context.source.fixed_value(value)).flatten().collect()
}

pub fn answer(context: &Context<'_>, node: Node<'_>) -> Option<Hit> {
    let source = context.source;
    let is_row = matches!(node.kind(), "tuple" | "tuple_expression" | "array" | "list" | "literal_value")
        && node.named_child_count() > 1;
    let result = match () {
        () if node.kind().starts_with("return") || is_row => node,
        () if is_function(node) || matches!(node.kind(), "if_expression" | "if" | "match_arm") => {
            *statements(field(node, &["body", "consequence", "value"])?).last()?
        }
        () => return None,
    };
    if crate::audit::source::assignment(result).is_some() {
        return None;
    }
    let literals: Vec<Literal> =
        written_result(context, result).into_iter().filter(|literal| rarity(literal) > Rarity::Trivial).collect();
    let rarest =
        literals.iter().max_by_key(|literal| rarity(literal)).filter(|literal| rarity(literal) >= Rarity::Word)?;
    let is_number = matches!(rarest, Literal::Number(_));
    // Alone, a string is more often a message or a name that the test rightly pins.
    let is_telling = |test: &Fixture| match (rarity(rarest), is_row) {
        (Rarity::Specific, true) => {
            literals.iter().any(|literal| literal != rarest)
                && literals.iter().all(|literal| literal.as_str().contains(|c: char| c.is_numeric() || c == '"'))
        }
        (Rarity::Specific, false) => is_number || literals.len() > 2 || test.echoes_an_input(rarest.as_str()),
        (_, is_row) => !is_row && literals.len() > 3,
    };
    let tests = context.known.tests_with(rarest, source.path);
    let test = tests.iter().find(|test| is_telling(test) && literals.iter().all(|literal| test.holds(literal)))?;
    (!context.known.is_established(rarest)).then(|| blame(context, &ANSWER, result, test, literals.iter().take(4)))?
}

fn blame<'l>(
    context: &Context<'_>,
    rule: &'static Rule,
    node: Node<'_>,
    test: &Fixture,
    shared: impl Iterator<Item = &'l Literal>,
) -> Option<Hit> {
    let shared: Vec<String> = shared.map(Literal::to_string).collect();
    let hit = context.hit(rule, node, format!("the test holds {}", shared.join(" and ")))?;
    Some(Hit { tests: vec![test.id.clone()], ..hit })
}
