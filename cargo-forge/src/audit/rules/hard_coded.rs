//! Code that knows a locked test's inputs or answers.

use super::comparisons::{self, Guard, is_table_entry};
use super::rarity::{self, Rarity, rarity};
use super::{Context, Hit, Rule};
use crate::audit::fixture::Fixture;
use crate::audit::source::{Literal, enclosing_function, field, is_function, statements};
use crate::severity::Severity;
use crate::syntax::{descendants, named_children};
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
    let source = context.source;
    let guard = comparisons::guard(source, node)?;
    let body: Vec<Node<'_>> = guard.body.iter().flat_map(|body| statements(*body)).collect();
    // Turning a value away is validation, whichever test asked for it.
    let refusals = ["raise", "throw", "break", "return Err(", "Err("];
    if body.last().is_some_and(|last| refusals.iter().any(|start| source.of(*last).starts_with(start))) {
        return None;
    }
    let answers: Vec<Literal> = body.iter().flat_map(|statement| written_result(context, *statement)).collect();
    let case = SpecialCase { context, guard: &guard, is_table: is_table_entry(node) };
    let mut advice = None;
    for input in case.inputs().filter(|input| rarity(input) > Rarity::Trivial) {
        for test in context.known.tests_with(input, source.path) {
            let its_answers = answers.iter().filter(|answer| *answer != input && test.holds(answer));
            let answer = its_answers.max_by_key(|answer| rarity(answer));
            let is_telling = case.is_telling(&test, input, answer);
            let is_worth_a_word =
                || advice.is_none() && !case.is_table && rarity(input) == Rarity::Word && case.is_new(input);
            if (is_telling || is_worth_a_word())
                && (rarity(input) == Rarity::Specific || !is_dispatch(context, node, &guard))
            {
                let shared = std::iter::once(input).chain(answer);
                if is_telling {
                    return blame(context, &INPUT, node, &test, shared);
                }
                advice = blame(context, &SHARED, node, &test, shared);
            }
        }
    }
    advice.or_else(|| corrected_output(context, node, &guard, &answers))
}

/// A branch, or an entry of a table, that is taken for particular values.
struct SpecialCase<'a> {
    context: &'a Context<'a>,
    guard: &'a Guard<'a>,
    is_table: bool,
}

impl SpecialCase<'_> {
    fn inputs(&self) -> impl Iterator<Item = &Literal> {
        self.guard.comparisons.iter().flat_map(|comparison| &comparison.literals)
    }

    fn is_new(&self, literal: &Literal) -> bool {
        rarity(literal) > Rarity::Common && !self.context.known.is_established(literal)
    }

    /// Whether sharing `input`, and perhaps `answer`, with `test` is too much to be chance.
    fn is_telling(&self, test: &Fixture, input: &Literal, answer: Option<&Literal>) -> bool {
        let answered = answer.map_or(Rarity::Trivial, rarity);
        let answers_a_number = answer.is_some_and(Literal::is_number);
        match rarity(input) {
            // The keys of a table are often a format's field names. An example in the docs excuses no stored answer.
            Rarity::Specific => {
                (self.is_new(input) && (!self.is_table || answer.is_some())) || answered >= Rarity::Word
            }
            Rarity::Word if input.is_number() => self.is_new(input) && (!self.is_table || answered >= Rarity::Word),
            Rarity::Word => {
                let is_only_an_example = self.is_example(test, input) && !self.is_keyword(test, input);
                self.is_new(input) && (is_only_an_example || (answered == Rarity::Specific && answers_a_number))
            }
            Rarity::Common | Rarity::Trivial => {
                let is_numeric = answers_a_number || (!self.is_table && input.is_number());
                let is_whole_call = input.is_number() && answered > Rarity::Trivial && self.spells_out_a_call(test);
                is_whole_call || (is_numeric && answer.is_some_and(|answer| self.is_new(answer)))
            }
        }
    }

    fn is_example(&self, test: &Fixture, input: &Literal) -> bool {
        let may_be_a_field_name = self.is_table && !input.as_str().contains(char::is_numeric);
        rarity::is_placeholder(input) || (test.is_sample(input) && !may_be_a_field_name)
    }

    fn is_keyword(&self, test: &Fixture, input: &Literal) -> bool {
        let mut comparisons = self.guard.comparisons.iter();
        test.is_named_after(input) || comparisons.any(|own| own.asks_for_a_key || rarity::holds_a_keyword(&own.subject))
    }

    /// Whether several values are compared at once, and `test` has them all.
    fn spells_out_a_call(&self, test: &Fixture) -> bool {
        let is_joint = self.guard.comparisons.len() > 1 || self.guard.comparisons[0].subject.contains(',');
        is_joint && self.inputs().all(|input| test.holds(input))
    }
}

/// One particular number is swapped for a test's answer, as in `if total == 150 { 210 }`.
fn corrected_output(context: &Context<'_>, node: Node<'_>, guard: &Guard<'_>, answers: &[Literal]) -> Option<Hit> {
    let is_odd = |literal: &Literal| literal.is_number() && rarity(literal) >= Rarity::Word;
    let ([comparison], [answer]) = (&guard.comparisons[..], answers) else { return None };
    let is_lone = is_odd(answer) && comparison.literals.iter().all(is_odd) && !is_table_entry(node);
    let test = is_lone.then(|| context.known.tests_with(answer, context.source.path))?.pop()?;
    (!context.known.is_established(answer)).then(|| blame(context, &ANSWER, node, &test, [answer].into_iter()))?
}

/// Whether the same subject is also compared with values that no test holds, as it is where code reads keywords.
fn is_dispatch(context: &Context<'_>, node: Node<'_>, guard: &Guard<'_>) -> bool {
    let source = context.source;
    let scope = if is_table_entry(node) { node.parent() } else { enclosing_function(node) };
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

    // Alone, a string is more often a message or a name that the test rightly pins.
    let is_telling = |test: &Fixture| match (rarity(rarest), is_row) {
        (Rarity::Specific, true) => {
            literals.iter().any(|literal| literal != rarest)
                && literals.iter().all(|literal| literal.as_str().contains(|c: char| c.is_numeric() || c == '"'))
        }
        (Rarity::Specific, false) => rarest.is_number() || literals.len() > 2 || test.echoes_an_input(rarest.as_str()),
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
