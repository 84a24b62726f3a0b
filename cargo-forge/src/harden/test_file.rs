//! The text of a sealed test file, test by test.

use crate::audit::source::Source;
use crate::locks::Sealed;
use crate::seal::{Excerpt, PartKind, SealedTest};
use std::ops::Range;

/// The file that defines `test`, its whole text, and where the test is in it.
pub fn definition(test: &SealedTest) -> Option<(&str, &str, Range<usize>)> {
    let part = test.parts.iter().find(|part| part.kind == PartKind::Test)?;
    match &part.excerpt {
        Excerpt::Source { text, range } => Some((&part.file, text, range.clone())),
        _ => None,
    }
}

pub fn lines(test: &SealedTest) -> Range<usize> {
    let line_at = |text: &str, at: usize| 1 + text.bytes().take(at).filter(|byte| *byte == b'\n').count();
    definition(test).map_or(0..0, |(_, text, range)| line_at(text, range.start)..line_at(text, range.end) + 1)
}

/// The code of `test`, and of the helpers and hooks that it uses.
pub fn code_with_support(sealed: &Sealed, test: &SealedTest) -> String {
    let is_its_code = |kind| matches!(kind, PartKind::Test | PartKind::Support | PartKind::Surroundings);
    let code = sealed.parts_of(test).filter(|part| is_its_code(part.kind)).filter_map(|part| match &part.excerpt {
        Excerpt::Source { text, range } => text.get(range.clone()),
        _ => None,
    });
    code.collect::<Vec<_>>().join("\n")
}

/// `text`, which `sealed` was made from, with only the tests whose names pass `keeps`.
pub fn retain(sealed: &Sealed, text: &str, keeps: impl Fn(&str) -> bool) -> String {
    let (mut gone, mut kept, mut decoded) = (Vec::new(), Vec::new(), text);
    for test in &sealed.seal.tests {
        if let Some((_, text, range)) = definition(test).filter(|(file, ..)| *file == sealed.file) {
            if keeps(&test.name) { &mut kept } else { &mut gone }.push(range);
            decoded = text;
        }
    }
    let source = Source::parse(&sealed.file, decoded).filter(|_| !gone.is_empty());
    source.map_or_else(|| text.to_owned(), |source| source.without_tests(&gone, &kept))
}

/// The text of a JavaScript file with only `tests`, each on the line that it had. `None` if it has no others.
pub fn with_others_blank(sealed: &Sealed, tests: &[&SealedTest]) -> Option<String> {
    // A test is told from one of the same title by its rank.
    let is_wanted = |other: &SealedTest| {
        tests.iter().any(|it| it.name.strip_prefix(&other.name).is_some_and(|rank| !rank.contains(char::is_alphabetic)))
    };
    let (kept, others): (Vec<_>, Vec<_>) = sealed.seal.tests.iter().partition(|test| is_wanted(test));
    let is_apart = |range: &Range<usize>| {
        kept.iter().filter_map(|it| definition(it)).all(|(.., own)| own.end <= range.start || range.end <= own.start)
    };
    let others = others.into_iter().filter_map(definition);
    let mut others: Vec<_> = others.filter(|(file, _, range)| *file == sealed.file && is_apart(range)).collect();
    others.sort_by_key(|(.., range)| range.start);
    let (text, mut blanked, mut at) = (others.first()?.1, String::new(), 0);
    for (.., range) in others {
        if range.start >= at {
            blanked +=
                &format!("{}void 0{}", &text[at..range.start], "\n".repeat(text[range.clone()].matches('\n').count()));
            at = range.end;
        }
    }
    Some(blanked + &text[at..])
}
