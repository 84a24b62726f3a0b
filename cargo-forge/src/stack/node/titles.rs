//! Recognising a sealed test by the titles that it has at run time.

use crate::seal::core::path::fits;
use serde::Deserialize;

/// What sealing stored with a lock.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Selector {
    /// The fixed pieces of each title, from the outermost suite inwards.
    pub titles: Vec<Vec<String>>,
    /// Its rank among the tests with the same titles. Only a test that is registered exactly once has one.
    pub nth: Option<usize>,
    /// Any further titles may follow.
    pub open: bool,
}

impl Selector {
    pub fn of(test: &crate::stack::LockedTest) -> Self {
        Self::parse(&crate::seal::javascript::selector(&test.name, &test.selector))
    }

    pub fn parse(text: &str) -> Self {
        serde_json::from_str(text).unwrap_or_default()
    }

    /// Its titles and rank, if they are known in full.
    pub fn fixed(&self) -> Option<(Vec<&str>, usize)> {
        Some((self.titles.iter().filter_map(|pieces| Some(pieces.first()?.as_str())).collect(), self.nth?))
    }

    pub fn matches(&self, titles: &[String]) -> bool {
        let is_deep_enough =
            if self.open { titles.len() >= self.titles.len() } else { titles.len() == self.titles.len() };
        is_deep_enough && self.titles.iter().zip(titles).all(|(pieces, title)| fits(pieces, title))
    }

    /// The same, allowing for suites that a helper puts in between.
    pub fn matches_loosely(&self, titles: &[String]) -> bool {
        let mut rest = titles.iter();
        let ends_alike =
            self.open || self.titles.last().zip(titles.last()).is_some_and(|(pieces, title)| fits(pieces, title));
        ends_alike && self.titles.iter().all(|pieces| rest.any(|title| fits(pieces, title)))
    }

    /// Of two selectors that match, the one with more fixed text is the likelier owner.
    pub fn weight(&self) -> usize {
        self.titles.iter().flatten().map(String::len).sum::<usize>() * 2 + usize::from(!self.open)
    }

    /// A JavaScript pattern for all of its titles, with a NUL between them.
    pub fn pattern(&self) -> String {
        let titles: Vec<String> = self.titles.iter().map(|pieces| joined(pieces, r"[^\x00]*")).collect();
        format!("^{}{}", titles.join(r"\x00"), if self.open { "" } else { "$" })
    }
}

/// A JavaScript pattern for one title, into which any character may be filled.
pub fn pattern(pieces: &[String]) -> String {
    format!("^{}$", joined(pieces, ".*"))
}

fn joined(pieces: &[String], gap: &str) -> String {
    pieces.iter().map(|piece| regex::escape(piece)).collect::<Vec<_>>().join(gap)
}
