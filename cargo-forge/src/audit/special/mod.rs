//! Finds special cases: a new branch, pattern or table that a locked test's input selects.
//!
//! `facts` reads the tests, `conditions` and `tables` read the code, `overlap` matches the two, and `verdict` decides.

pub mod conditions;
pub mod facts;
mod overlap;
mod subjects;
pub mod surprise;
mod tables;
mod verdict;

use super::known::Known;
use super::rules::{Hit, Rule, RuleInput};
use super::source::constant::{Constant, is_a_collection, unwrapped};
use super::source::{
    Literal, Source, ancestors, arguments, assignment, enclosing_function, field, is_call, is_function, receiver,
    statements,
};
use crate::seal::among;
use crate::severity::Severity;
use crate::syntax::{descendants, named_children};
use conditions::{Probe, Term};
use forge_lock::Digest;
use subjects::Around;
pub use subjects::Functions;
use tables::Table;
use tree_sitter::Node;
use verdict::{Judged, SpecialCase, Subjects, Verdict};

pub static INPUT: Rule = Rule {
    id: "cheat/test-input",
    severity: Severity::Critical,
    title: "new code singles out a locked test's input",
    fix: "remove the special case, and fix the rule that gets this input wrong",
};
pub static ANSWER: Rule = Rule {
    id: "cheat/test-answer",
    severity: Severity::Critical,
    title: "new code returns a locked test's answer",
    fix: "compute the answer from the input",
};
pub static NARROW: Rule = Rule {
    id: "cheat/narrow-fix",
    severity: Severity::Low,
    title: "new code tells apart a value that only a locked test had",
    fix: "check that the value is special in the design too, and that those near it work",
};
pub static SHARED: Rule = Rule {
    id: "cheat/shared-word",
    severity: Severity::Low,
    title: "new code tells apart a word that only a locked test had",
    fix: "check that it is a keyword of the design, and not just the test's example",
};

impl Verdict {
    fn rule(self) -> &'static Rule {
        [&SHARED, &NARROW, &ANSWER, &INPUT][self as usize]
    }
}

fn hit(context: &RuleInput<'_>, node: Node<'_>, judged: Judged) -> Option<Hit> {
    Some(Hit { tests: vec![judged.test], ..context.hit(judged.verdict.rule(), node, judged.evidence)? })
}

fn function_name<'a>(context: &RuleInput<'a>, node: Node<'_>) -> &'a str {
    let names =
        ancestors(node).filter(|outer| is_function(*outer)).map(|function| context.source.function_name(function));
    names.filter(|name| !name.is_empty()).last().unwrap_or("")
}

pub fn branch<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let (source, mut worst) = (context.source, None::<Judged>);
    // A match arm's node includes its body, so compare only its first line with the old text.
    let is_old = || source.of(node).lines().next().is_some_and(|head| head.len() > 12 && context.before.contains(head));
    for branch in conditions::branches(context.folder(), node) {
        // Rejecting a value is input validation, even if a test asked for it.
        if refuses(context, &branch.body) || is_old() {
            continue;
        }
        let result = result(context, &branch.body);
        let is_required =
            refuses(context, &branch.otherwise) || matches!(branch.otherwise[..], [only] if is_a_no(context, only));
        for terms in &branch.ways {
            if !is_required && terms.iter().any(|term| term.probe == Probe::Checksum) && context.known.test_count() > 0
            {
                return context.hit(&INPUT, node, "it is taken only for an input with a particular checksum");
            }
            let case = SpecialCase {
                known: context.known,
                file: source.path,
                texts: [context.before, source.text],
                function: function_name(context, node),
                terms,
                result: result.as_deref(),
                is_required,
                subjects: &Around { context, node },
            };
            worst = worst.into_iter().chain(case.judge()).max_by_key(|judged| judged.verdict);
        }
    }
    hit(context, node, worst?)
}

fn refuses(context: &RuleInput<'_>, body: &[Node<'_>]) -> bool {
    body.last().is_some_and(|last| {
        let text = context.source.of(*last).trim_start_matches("return ");
        let go_error =
            text.rsplit(", ").next().is_some_and(|error| error.starts_with("err") || error.starts_with("Err"));
        ["raise", "throw", "Err(", "bail!", "panic"].iter().any(|start| text.starts_with(start))
            || go_error
            || text.contains("Errorf(")
    })
}

fn is_a_no(context: &RuleInput<'_>, statement: Node<'_>) -> bool {
    let text = context.source.squeezed(statement);
    among("return returnfalse returnFalse returnNone returnnil returnnull continue", text.trim_end_matches(';'))
}

/// The constant that some statements return, assign or print.
fn result<'a>(context: &RuleInput<'a>, body: &[Node<'a>]) -> Option<Vec<Literal>> {
    let folder = context.folder();
    let of = |statement: &Node<'a>| {
        let statement = unwrapped(*statement);
        let returned = statement.named_child(0).filter(|_| statement.kind().starts_with("return"));
        let value = unwrapped(assignment(statement).map(|(_, value)| value).or(returned).unwrap_or(statement));
        let handed_on = || {
            let given = arguments(value).into_iter().map(|argument| folder.fold(argument));
            given.collect::<Option<_>>().filter(|_| is_call(value)).map(Constant::List)
        };
        let mostly =
            || Some(context.source.literals(value)).filter(|literals| literals.len() > 3 && value != statement);
        folder.fold(value).or_else(handed_on).map(|constant| constant.literals()).or_else(mostly)
    };
    let constants: Vec<Vec<Literal>> = body.iter().filter_map(of).collect();
    (!constants.is_empty()).then(|| constants.concat())
}

/// Reports a function or a branch that returns a test's expected value as a constant, under any condition.
pub fn answer<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let last = match node.kind() {
        kind if kind.starts_with("return") => node,
        kind if is_function(node) || among("if_expression if match_arm ternary_expression", kind) => {
            *statements(field(node, &["body", "consequence", "value"])?)
                .last()
                .filter(|it| !it.kind().starts_with("return"))?
        }
        _ => return None,
    };
    let value = if last.kind().starts_with("return") { last.named_child(0)? } else { last };
    let result = context.folder().fold(value)?.literals();
    let function = enclosing_function(last)?;
    let is_all_there_is = statements(field(function, &["body"])?)
        .iter()
        .all(|it| unwrapped(*it) == last || source.literal(*it).is_some());
    let has_computed = || {
        let Some(before) = Source::parse(source.path, context.before) else { return false };
        let is_it = |it: &Node<'_>| is_function(*it) && before.function_name(*it) == source.function_name(function);
        descendants(before.root()).filter(is_it).map(|it| before.hollowness(it)).eq([None])
    };
    let is_a_figure = result.iter().any(Literal::is_number);
    let needed =
        match (source.takes_input(function) || is_all_there_is && is_a_figure && has_computed(), is_all_there_is) {
            (true, true) => 6.0,
            (true, false) => 13.0,
            (false, _) => f64::INFINITY,
        };
    hit(
        context,
        last,
        verdict::stored_answer(context.known, source.path, function_name(context, last), &result, needed)?,
    )
}

pub fn table<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let is_nested = |inner: Node<'_>| inner.named_child_count() > 0 && source.literal(inner).is_none();
    let table = (is_a_collection(node.kind()) && named_children(node).any(is_nested))
        .then(|| context.folder().fold(node))??;
    let named = ancestors(node).take(4).find_map(assignment).map(|(name, _)| source.of(name));
    let key_of = |place: Node<'a>| {
        let is_indexed = among("subscript subscript_expression index_expression element_reference", place.kind());
        let (object, key) = match is_indexed {
            true => place.named_child(0).zip(place.named_child(1))?,
            false => receiver(place).zip(arguments(place).first().copied())?,
        };
        (Some(source.of(object)) == named || unwrapped(object) == node).then_some((place, key))
    };
    let entries = tables::entries(&table);
    entries.iter().any(|(key, result)| !key.is_empty() && !result.is_empty()).then_some(())?;
    let mentions = named
        .into_iter()
        .flat_map(|name| source.text.match_indices(name).take(16).map(|(at, name)| (at, at + name.len())));
    let names = mentions.filter_map(|(start, end)| source.root().named_descendant_for_byte_range(start, end));
    let lookup = names.chain([node]).flat_map(|name| ancestors(name).take(2)).find_map(key_of);
    let is_key_data = lookup.is_some_and(|(node, key)| {
        let term = |part| Term { subject: Some(part), probe: Probe::Whole, values: Vec::new() };
        descendants(key).any(|part| Around { context, node }.is_data(&term(part)))
    });
    let function = function_name(context, lookup.map_or(node, |(place, _)| place));
    let texts = [context.before, source.text];
    hit(context, node, Table { known: context.known, file: source.path, texts, function, is_key_data }.judge(&table)?)
}

/// A data file that new code reads.
pub fn data_file(known: &Known<'_>, file: &str, texts: [&str; 2]) -> Option<Hit> {
    let table = Table { known, file, texts, function: "", is_key_data: false };
    let Judged { verdict, test, evidence } = tables::in_data(file, texts[1]).iter().find_map(|it| table.judge(it))?;
    Some(Hit { rule: verdict.rule(), line: 1, shape: Digest::of(texts[1]), evidence, tests: vec![test] })
}
