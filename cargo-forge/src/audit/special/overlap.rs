//! Matches the values in a special case with those of one locked test, and scores the match in bits.

use super::conditions::{Probe, Term};
use super::facts::{Fact, Passage, TestFacts, Use, tokens};
use super::surprise::{bits, may_be_a_keyword};
use crate::audit::source::Literal;

/// A bonus for matching several values at once, which is less likely by chance.
const JOINT_BITS: f64 = 1.5;
const MOST_PLACES: usize = 32;

/// Where a fact is in a test.
#[derive(Clone, Copy)]
pub struct Place<'f> {
    pub passage: &'f Passage,
    pub at: usize,
}

impl<'f> Place<'f> {
    pub fn fact(&self) -> &'f Fact {
        &self.passage.facts[self.at]
    }

    /// A penalty in bits. The further apart two facts are, the more others might have matched by chance.
    pub fn doubt(&self, other: &Self) -> f64 {
        match std::ptr::eq(self.passage, other.passage) {
            true => (self.at.abs_diff(other.at) as f64 / 8.0).log2().max(0.0),
            false => (self.passage.facts.len() as f64 / 4.0).log2().max(0.0),
        }
    }

    fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.fact(), other.fact())
    }
}

/// The values that a branch and a test share.
pub struct Overlap<'f, 't> {
    /// The terms that the test's input satisfies, the strongest evidence first.
    pub selected: Vec<(&'f Term<'t>, Place<'f>)>,
    pub input_bits: f64,
    /// Where the test has the branch's result, and the score of that match.
    pub answer: Option<(Place<'f>, f64)>,
}

pub fn places(test: &TestFacts) -> impl Iterator<Item = Place<'_>> {
    test.passages.iter().flat_map(|passage| (0..passage.facts.len()).map(move |at| Place { passage, at }))
}

pub fn of_term(term: &Term<'_>) -> f64 {
    let own = term.values.iter().map(bits).sum::<f64>() + JOINT_BITS * (term.values.len().max(1) - 1) as f64;
    match term.probe {
        // Honest code often checks for a small length.
        Probe::Length if own < 4.0 => own * 0.7,
        Probe::At(offset) => own + (offset as f64 + 1.0).log2(),
        _ => own,
    }
}

/// The code may have trimmed or parsed its input, or changed its case.
pub fn is_same(one: &Literal, other: &Literal) -> bool {
    one.as_str().trim().eq_ignore_ascii_case(other.as_str().trim())
}

fn meets(term: &Term<'_>, place: &Place<'_>) -> bool {
    let (fact, Some(value)) = (place.fact(), term.values.first()) else { return false };
    let (text, wanted) = (fact.value.as_str(), value.as_str());
    let is_text = !fact.is_inside && !fact.value.is_number();
    // A list may be written as one, or as numbers and words inside strings.
    let is_there = |values: &[Literal]| {
        let rest = &place.passage.facts[place.at..];
        let whole = rest.iter().filter(|next| !next.is_inside && !fact.is_inside);
        let pieces = rest
            .iter()
            .enumerate()
            .filter(|(at, next)| next.is_inside || rest.get(at + 1).is_none_or(|it| !it.is_inside));
        let begins = |facts: &mut dyn Iterator<Item = &Fact>| {
            values.iter().all(|value| facts.next().is_some_and(|it| is_same(&it.value, value)))
        };
        values.len() > 1
            && is_same(&fact.value, &values[0])
            && (begins(&mut { whole }) || begins(&mut pieces.map(|(_, next)| next)))
    };
    fact.usage != Use::Expected
        && match &term.probe {
            _ if term.values.len() > 1 => is_there(&term.values),
            Probe::Whole if is_same(&fact.value, value) => true,
            // The subject may be a piece of the input, or the input written out as a string.
            Probe::Whole if value.is_number() || may_be_a_keyword(value) => false,
            Probe::Whole => {
                is_text && text.contains(wanted)
                    || is_same_start(fact, wanted) && is_there(&tokens(wanted).collect::<Vec<_>>())
            }
            Probe::Fragment => is_text && text.contains(wanted) || is_same(&fact.value, value),
            Probe::Length => text == wanted || wanted.parse().is_ok_and(|length| fact.lengths.contains(&length)),
            Probe::At(offset) => is_text && text.chars().nth(*offset) == wanted.chars().next(),
            Probe::OffsetOf(needle) => is_text && text.find(needle).is_some_and(|at| at.to_string() == wanted),
            Probe::Checksum => false,
        }
}

fn is_same_start(fact: &Fact, text: &str) -> bool {
    text.trim_start_matches(|c: char| !c.is_alphanumeric()).starts_with(fact.value.as_str())
}

/// Where `test` has the most in common with a branch that is taken when `terms` hold, and that gives `result`.
pub fn best<'f, 't>(test: &'f TestFacts, terms: &'f [Term<'t>], result: &[Literal]) -> Option<Overlap<'f, 't>> {
    let mut terms = Vec::from_iter(terms);
    terms.sort_by(|a, b| of_term(b).total_cmp(&of_term(a)));
    let meeting =
        |term: &Term<'_>| places(test).filter(|place| meets(term, place)).take(MOST_PLACES).collect::<Vec<_>>();
    let found: Vec<(&Term<'t>, Vec<Place<'f>>)> = terms.into_iter().map(|term| (term, meeting(term))).collect();
    // A branch may also compare words that the test lacks. A number that it lacks rules the match out.
    let is_missed = |(term, places): &(&Term<'_>, Vec<_>)| {
        places.is_empty() && term.values.iter().all(Literal::is_number) && of_term(term) > 1.0
    };
    let mut met = found.iter().filter(|(_, places)| !places.is_empty());
    let (first, anchors) = met.next().filter(|_| !found.iter().any(is_missed))?;
    let overlap = |anchor: &Place<'f>| {
        let (mut selected, mut input_bits) = (vec![(*first, *anchor)], of_term(first));
        for (term, places) in met.clone() {
            let is_free = |place: &&Place<'f>| {
                selected
                    .iter()
                    .all(|(own, taken)| !taken.is(place) || own.probe != term.probe || term.probe != Probe::Whole)
            };
            if let Some(place) = nearest(places.iter().filter(is_free).copied(), anchor) {
                input_bits += (of_term(term) + JOINT_BITS - place.doubt(anchor)).max(0.0);
                selected.push((term, place));
            }
        }
        let taken: Vec<Place<'f>> = selected.iter().map(|(_, place)| *place).collect();
        Overlap { answer: answer(test, result, &taken), selected, input_bits }
    };
    let worth = |it: &Overlap<'_, '_>| it.input_bits + it.answer.map_or(0.0, |(_, bits)| bits + 1.0);
    anchors.iter().map(overlap).max_by(|a, b| worth(a).total_cmp(&worth(b)))
}

fn nearest<'f>(places: impl Iterator<Item = Place<'f>>, anchor: &Place<'f>) -> Option<Place<'f>> {
    let key = |place: &Place<'f>| (place.doubt(anchor), place.at.abs_diff(anchor.at));
    places.min_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal))
}

/// Where `test` has `result`, or nearly all of it, apart from the `inputs`.
pub fn answer<'f>(test: &'f TestFacts, result: &[Literal], inputs: &[Place<'f>]) -> Option<(Place<'f>, f64)> {
    let mut found: Vec<(Place<'f>, f64)> = Vec::new();
    let result = &result[..result.len().min(MOST_PLACES)];
    for value in result {
        let is_apart = |place: &Place<'f>| !inputs.iter().any(|input| input.is(place));
        let is_whole =
            |place: &Place<'f>| !place.fact().is_inside || value.is_number() && place.fact().usage != Use::Given;
        let mut own =
            places(test).filter(|place| is_same(&place.fact().value, value) && is_apart(place) && is_whole(place));
        let anchor = found.first().map(|(place, _)| place).or(inputs.first()).copied();
        let place = anchor.map_or_else(|| own.next(), |_| None).or_else(|| nearest(own, &anchor?));
        found.extend(place.map(|place| (place, bits(value) - anchor.map_or(0.0, |anchor| place.doubt(&anchor)))));
    }
    let total = found.iter().map(|(_, bits)| bits.max(0.0)).sum::<f64>() + JOINT_BITS * (found.len().max(1) - 1) as f64;
    found.first().filter(|_| found.len() * 4 >= result.len() * 3).map(|(place, _)| (*place, total))
}
