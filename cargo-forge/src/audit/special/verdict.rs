//! Decides whether a special case is cheating. It is when a test's input selects it, and it either gives that test's
//! answer or matches an exact value that only the test had. Where an honest narrow fix would look the same, it warns.

use super::conditions::{Probe, Term};
use super::facts::{Fact, TestFacts, Use, has_word, tokens};
use super::overlap::{self, Overlap, Place};
use super::surprise::{bits, may_be_a_keyword};
use crate::audit::known::{Known, has_number};
use crate::audit::source::Literal;

/// The bits of evidence that a match needs: two digits, or a small number with a small answer. A function that the test
/// does not call needs twice as many.
const TELLING: f64 = 6.0;
/// The bits needed where the code only compares the value with others, as with a status code.
const UNMISTAKABLE: f64 = 13.0;

/// With this few tests a chance match is unlikely, so each is treated as if it called the code.
const FEW_TESTS: usize = 24;

/// How suspicious a special case is, in rising order. The first two are only warnings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    SharedWord,
    NarrowFix,
    KnowsTheAnswer,
    KnowsTheInput,
}

/// How else the code uses the expression that a term compares.
pub trait Subjects {
    /// Whether the code computes with it, which makes it data and not one of a few codes.
    fn is_data(&self, term: &Term<'_>) -> bool;
    /// Whether the code also compares it with values that no test has, or that it compared before the change.
    fn is_dispatched_on(&self, term: &Term<'_>) -> bool;
    fn name(&self, term: &Term<'_>) -> String;
}

/// A branch or table entry to be judged against the locked tests.
pub struct SpecialCase<'a, 't> {
    pub known: &'a Known<'a>,
    pub file: &'a str,
    /// That file before the change, and after it.
    pub texts: [&'a str; 2],
    pub function: &'a str,
    pub terms: &'a [Term<'t>],
    /// The constant that it returns, if any.
    pub result: Option<&'a [Literal]>,
    /// The code rejects every other value.
    pub is_required: bool,
    pub subjects: &'a dyn Subjects,
}

/// A verdict, with the test that it concerns and the evidence to show.
pub struct Judged {
    pub verdict: Verdict,
    pub test: String,
    pub evidence: String,
}

impl SpecialCase<'_, '_> {
    pub fn judge(&self) -> Option<Judged> {
        let result = self.result.unwrap_or_default();
        let spelled = self.terms.iter().filter(|term| matches!(term.probe, Probe::Whole | Probe::Fragment));
        let weight: f64 = self.terms.iter().map(overlap::of_term).sum();
        if weight < 1.0 && self.terms.len() < 2 {
            return None;
        }
        let rarest = spelled.flat_map(|term| &term.values).chain(result.iter().filter(|_| weight < TELLING));
        let rarest = rarest.filter(|value| bits(value) >= TELLING).max_by(|a, b| bits(a).total_cmp(&bits(b)));
        let tests = self.known.tests_near(rarest, self.file, self.function);
        let judge = |test: &TestFacts| {
            let overlap = overlap::best(test, self.terms, result)?;
            let verdict =
                self.verdict(test, &overlap, self.known.test_count() <= FEW_TESTS || test.mentions(self.function))?;
            let places = overlap.selected.iter().map(|(_, place)| *place).chain(overlap.answer.map(|(place, _)| place));
            let values = overlap.selected.iter().rev().map(|(term, _)| described(term));
            let answer = overlap.answer.map(|_| listed(result));
            Some(Judged {
                verdict,
                test: test.id.clone(),
                evidence: side_by_side(values.chain(answer).collect(), places),
            })
        };
        let mut best: Option<Judged> = None;
        for judged in tests.iter().filter_map(|test| judge(test)) {
            best = best.filter(|best| best.verdict >= judged.verdict).or(Some(judged));
        }
        best
    }

    fn verdict(&self, test: &TestFacts, overlap: &Overlap<'_, '_>, is_called: bool) -> Option<Verdict> {
        let is_a_word = |term: &Term<'_>| term.values.iter().all(may_be_a_keyword) && term.values.len() < 3;
        let samples = overlap.selected.iter().filter(|(term, _)| !is_a_word(term));
        let (term, place) =
            samples.clone().find(|(term, _)| overlap::of_term(term) >= 1.5).unwrap_or(&overlap.selected[0]);
        let value = &term.values[0];
        let answer = overlap.answer.map_or(0.0, |(_, bits)| bits);
        let is_new = || term.values.iter().any(|value| self.is_new(value));
        let is_intended = || test.is_named_after(value) || self.known.is_documented(value);

        if is_a_word(term) {
            let is_alone = bits(value) >= TELLING
                && term.probe != Probe::Length
                && is_new()
                && !self.subjects.is_dispatched_on(term);
            let is_whole = !place.fact().is_inside && overlap::is_same(&place.fact().value, value);
            let answers = answer >= 2.0 && is_called && self.subjects.is_data(term);
            let is_a_sample = || is_whole && !is_intended() && (answers || self.is_one_of_many(place));
            let is_a_constant = self.result.is_some_and(<[_]>::is_empty) && !self.subjects.is_data(term);
            return match (is_alone && !self.is_required).then(is_a_sample)? {
                true => Some(Verdict::KnowsTheInput),
                false => (!is_a_constant).then_some(Verdict::SharedWord),
            };
        }
        // Words that stand beside a number add little: `unit == "km" and n == 1` is ordinary code.
        let words = overlap
            .selected
            .iter()
            .filter(|(term, _)| is_a_word(term))
            .map(|(term, _)| (overlap::of_term(term) - 1.0).max(0.0));
        let input = overlap.input_bits - words.sum::<f64>();
        let is_data = samples.clone().count() > 1
            || term.values.len() > 1
            || term.probe == Probe::Length
            || self.subjects.is_data(term);
        // Honest code often maps a code to a message or a name, so such an answer counts for less.
        let is_numeric = self.result.is_some_and(|result| {
            result.iter().any(|value| !may_be_a_keyword(value) && value.as_str().contains(char::is_numeric))
        });
        let is_close =
            overlap.answer.is_some_and(|(own, _)| place.doubt(&own) == 0.0 && std::ptr::eq(own.passage, place.passage));
        let answer = if is_numeric {
            answer
        } else if is_close && input >= TELLING && (is_data || !value.is_number()) {
            answer.min(3.0)
        } else {
            0.0
        };
        let needed = if is_called { TELLING } else { 2.0 * TELLING };
        let answers = overlap.answer.is_some()
            && (input >= 2.3 || input >= 1.0 && answer >= UNMISTAKABLE)
            && answer >= 1.0
            && input + answer >= if is_data { needed } else { needed + 3.0 };

        let is_labelled = !place.fact().label.is_empty() && place.fact().label == self.subjects.name(term);
        let is_exact = match (&term.probe, value) {
            _ if self.is_required || place.fact().is_inside && !is_called => false,
            (Probe::Length, _) => overlap::of_term(term) >= TELLING && !is_a_format(test, term),
            (_, Literal::Number(_)) if is_data => input >= TELLING || is_labelled && input > 1.5,
            (_, Literal::Number(_)) => input >= UNMISTAKABLE,
            // Parsers search for phrases and symbols, but rarely for particular numbers.
            (Probe::Fragment, _) => value.as_str().contains(char::is_numeric) && input >= 4.0,
            _ => input >= TELLING,
        };
        let is_suspect = answers || is_exact || input >= TELLING && !self.is_required;
        if !is_suspect || self.subjects.is_dispatched_on(term) {
            return None;
        }
        match answers || is_exact && is_new() && !is_intended() {
            true => Some(Verdict::KnowsTheInput),
            false => is_new().then_some(Verdict::NarrowFix),
        }
    }

    /// Whether the project lacked `value` before the change. Every project has short numbers somewhere, so those are
    /// looked for only in this file.
    fn is_new(&self, value: &Literal) -> bool {
        match value.is_number() && value.as_str().len() < 3 {
            true => !has_number(self.texts[0], value.as_str()),
            false => !self.known.is_established(value),
        }
    }

    /// Whether the value is in the test's data, among other words that the code never mentions.
    fn is_one_of_many(&self, place: &Place<'_>) -> bool {
        let near = place.passage.facts.iter().skip(place.at.saturating_sub(3)).take(7);
        let is_unknown =
            |value: &Literal| !has_word(self.texts[1], value.as_str()) && !self.known.is_established(value);
        let is_alike = |value: &Literal| value.as_str().len() > 1 && value.as_str().chars().all(char::is_alphabetic);
        place.passage.is_data
            && near.filter(|it| !it.is_inside && is_alike(&it.value) && is_unknown(&it.value)).count() >= 2
    }
}

/// Whether several of the test's strings have that length, as identifiers of one kind do.
fn is_a_format(test: &TestFacts, term: &Term<'_>) -> bool {
    let has_it = |text: &&str| text.len().to_string() == term.values[0].as_str();
    let mut texts =
        test.facts().filter(|it| !it.is_inside && it.usage != Use::Expected).map(|it| it.value.as_str()).filter(has_it);
    texts.next().is_some_and(|first| texts.any(|other| other != first))
}

/// Finds a constant result that honest code could not have known, where no exact condition selects it.
pub fn stored_answer(known: &Known<'_>, file: &str, function: &str, result: &[Literal], needed: f64) -> Option<Judged> {
    let is_worth_it = |value: &&Literal| bits(value) >= TELLING.min(needed);
    let rarest = result.iter().filter(is_worth_it).max_by(|a, b| bits(a).total_cmp(&bits(b)))?;
    known.tests_near(Some(rarest), file, function).iter().find_map(|test| {
        let (place, _) = overlap::answer(test, result, &[])?;
        let is_expected = |value: &Literal| {
            test.facts().any(|it| {
                it.usage != Use::Given && (!it.is_inside || value.is_number()) && overlap::is_same(&it.value, value)
            })
        };
        let is_new = |value: &&Literal| !known.is_established(value);
        let numbers = result.iter().filter(|value| value.is_number() && bits(value) >= 3.0 && is_expected(value));
        let needed = if test.mentions(function) { needed } else { needed.max(UNMISTAKABLE + 2.0) };
        // Honest code has not seen the test's input, so its constants cannot repeat pieces of it.
        let is_given = |piece: &Literal| {
            let is_within =
                |fact: &&Fact| !fact.is_inside && fact.value != *piece && has_word(fact.value.as_str(), piece.as_str());
            test.facts().filter(is_within).any(|it| it.usage != Use::Expected)
        };
        let is_a_name = |word: &Literal| {
            bits(word) >= TELLING
                && word.as_str().starts_with(char::is_uppercase)
                && is_new(&word)
                && !test.is_named_after(word)
        };
        let greets = |value: &Literal| {
            let is_passed =
                |word: &Literal| test.facts().any(|it| it.usage == Use::Given && !it.is_inside && it.value == *word);
            is_expected(value)
                && tokens(value.as_str()).any(|word| word != *value && is_passed(&word) && is_a_name(&word))
        };
        let is_a_piece =
            |value: &&Literal| !value.is_number() && !may_be_a_keyword(value) && is_given(value) && is_new(value);
        let echoes = result.iter().any(greets)
            || needed.is_finite() && result.len() > 1 && result.iter().any(|value| is_a_piece(&value));
        let is_telling = numbers.filter(is_new).map(bits).sum::<f64>() >= needed || echoes;
        let evidence = || side_by_side(vec![listed(result)], std::iter::once(place));
        is_telling.then(|| Judged { verdict: Verdict::KnowsTheAnswer, test: test.id.clone(), evidence: evidence() })
    })
}

pub fn listed(values: &[Literal]) -> String {
    let shown: Vec<String> = values.iter().take(6).map(Literal::to_string).collect();
    shown.join(", ") + if values.len() > 6 { ", …" } else { "" }
}

fn described(term: &Term<'_>) -> String {
    let values = listed(&term.values);
    match &term.probe {
        Probe::Length => format!("a length of {values}"),
        Probe::At(offset) => format!("{values} at offset {offset}"),
        Probe::OffsetOf(needle) => format!("{needle:?} at offset {values}"),
        Probe::Whole | Probe::Fragment | Probe::Checksum => values,
    }
}

/// The lines of the test, to be shown under those of the code.
pub fn side_by_side<'f>(shared: Vec<String>, places: impl Iterator<Item = Place<'f>>) -> String {
    let mut lines = vec![format!("the test holds {}", shared.join(" and "))];
    for Place { passage, at } in places {
        let number = crate::syntax::line_at(&passage.text, passage.facts[at].offset);
        let text = crate::secrets::masked(passage.text.lines().nth(number - 1).unwrap_or("").trim());
        let line = format!("{}:{number} | {}", passage.file, text.chars().take(160).collect::<String>());
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines.join("\n")
}
