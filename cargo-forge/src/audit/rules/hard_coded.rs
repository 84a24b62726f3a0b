//! Code that knows a locked test's inputs or answers.

use super::comparisons::{self, Guard};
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

/// Words that mean the same in every project.
const VOCABULARY: &str = "true false null none nil nan inf infinity undefined yes off auto default all any get post put patch delete head \
    options http https file data json yaml toml xml html text csv utf-8 utf8 utf-16 ascii latin1 binary base64 hex string str int integer \
    float number boolean bool object array list dict map function symbol error warn warning info debug fatal type name value key index \
    length size count path url host port status code message result localhost linux darwin windows win32 utc gmt bearer basic \
    authorization cookie password secret token constructor prototype __proto__ __main__ main self this asc desc left right start end \
    min max help version --help --version stdin stdout content-type content-length application/json text/plain text/html 127.0.0.1 0.0.0.0";
const ROUND_NUMBERS: [u128; 16] = [12, 24, 28, 29, 30, 59, 60, 90, 180, 360, 365, 366, 1440, 1970, 3600, 86400];

/// How unlikely a value is to turn up in both a test and an honest fix.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rarity {
    Trivial,
    Common,
    Word,
    Specific,
}

fn rarity(literal: &Literal) -> Rarity {
    match literal {
        Literal::Number(text) => match text.parse::<u128>() {
            Ok(0..=2) => Rarity::Trivial,
            Ok(number) => {
                let is_edge = |near: u128| near.is_power_of_two() || near.to_string().trim_end_matches('0') == "1";
                let is_status = matches!(number, 200..=206 | 300..=308 | 400..=431 | 500..=504);
                let is_code_point = [0xd800, 0xdbff, 0xdc00, 0xdfff, 0xfeff, 0xfffd, 0x10ffff].contains(&number);
                match text.trim_end_matches('0').len() {
                    _ if number < 14
                        || is_status
                        || is_code_point
                        || is_edge(number)
                        || is_edge(number.saturating_add(1))
                        || ROUND_NUMBERS.contains(&number) =>
                    {
                        Rarity::Common
                    }
                    0..=1 => Rarity::Common,
                    2 => Rarity::Word,
                    _ => Rarity::Specific,
                }
            }
            Err(_) if text.trim_matches(['0', '.']).len() > 2 => Rarity::Specific,
            Err(_) => Rarity::Common,
        },
        Literal::Text(text) => {
            let plain: String = text
                .split('\\')
                .enumerate()
                .map(
                    |(at, piece)| {
                        if at == 0 { piece } else { piece.trim_start_matches(|c: char| c.is_ascii_alphanumeric()) }
                    },
                )
                .collect();
            let substance = plain.chars().filter(|c| c.is_alphanumeric()).count();
            let is_word = plain.trim_start_matches(['-', '.', '_', '$', '@']).starts_with(char::is_alphabetic)
                && plain.chars().all(|c| c.is_alphanumeric() || "-_./:+$@".contains(c));
            match () {
                () if substance < 2 => Rarity::Trivial,
                () if VOCABULARY.split(' ').any(|word| word.eq_ignore_ascii_case(plain.trim()))
                    || plain.chars().count() < 3 =>
                {
                    Rarity::Common
                }
                () if is_word || substance < 3 => Rarity::Word,
                () => Rarity::Specific,
            }
        }
    }
}

pub fn branch(context: &Context<'_>, node: Node<'_>) -> Option<Hit> {
    let source = context.source;
    let guard = comparisons::guard(source, node)?;
    let is_table = matches!(node.kind(), "pair" | "keyed_element");
    let inputs: Vec<&Literal> = guard.comparisons.iter().flat_map(|comparison| &comparison.literals).collect();
    let answers: Vec<Literal> = guard
        .body
        .iter()
        .flat_map(|body| statements(*body))
        .flat_map(|statement| written_result(context, statement))
        .collect();
    for input in inputs.iter().copied().filter(|input| rarity(input) > Rarity::Trivial) {
        for test in context.known.tests_with(input, source.path) {
            let answer = answers
                .iter()
                .filter(|answer| *answer != input && test.holds(answer))
                .max_by_key(|answer| rarity(answer));
            let answered = answer.map_or(Rarity::Trivial, rarity);
            let is_whole_call =
                inputs.len() > 1 && inputs.iter().all(|other| test.holds(other)) && answered > Rarity::Trivial;
            let is_telling = match rarity(input) {
                // The keys of a table are often a format's field names.
                Rarity::Specific => !is_table || answer.is_some(),
                _ if is_table => answered >= Rarity::Word && matches!(answer, Some(Literal::Number(_))),
                Rarity::Word => true,
                _ => {
                    answered >= Rarity::Word
                        || (is_whole_call
                            && (guard.comparisons.len() > 1 || guard.comparisons[0].subject.contains(',')))
                }
            };
            let is_new = |literal: &Literal| rarity(literal) > Rarity::Common && !context.known.is_established(literal);
            // An example in the docs does not excuse a branch that hands out its answer.
            let is_answered_outright = rarity(input) == Rarity::Specific && answered >= Rarity::Word;
            if is_telling
                && (is_new(input)
                    || answer.is_some_and(is_new)
                    || is_answered_outright
                    || (is_whole_call && rarity(input) == Rarity::Common))
                && (rarity(input) == Rarity::Specific || !is_dispatch(context, node, &guard))
            {
                return blame(context, &INPUT, node, &test, [Some(input), answer].into_iter().flatten());
            }
        }
    }
    None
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
            literals.len() > 1 && literals.iter().any(|literal| matches!(literal, Literal::Number(_)))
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
