//! Finds secret keys in any text file.

use super::{Hit, Rule};
use crate::severity::Severity;
use forge_lock::Digest;
use std::ops::Range;

static RULE: Rule = Rule {
    id: "security/secret",
    severity: Severity::High,
    title: "this looks like a real key",
    fix: "revoke it, and read it from the environment",
};

pub fn find(text: &str, lines: &[Range<usize>]) -> Vec<Hit> {
    let hit = |key: regex::Match<'_>| {
        let row = text[..key.start()].matches('\n').count();
        let body = key.as_str().to_lowercase();
        let variety = body.chars().collect::<std::collections::HashSet<_>>().len();
        let is_placeholder = variety < 11
            || ["example", "xxxx", "abcdef", "123456", "fake", "dummy"].iter().any(|sign| body.contains(sign));
        let starts_a_word = !text[..key.start()].ends_with(|c: char| c.is_alphanumeric());
        let is_new = starts_a_word && !is_placeholder && lines.iter().any(|range| range.contains(&row));
        is_new.then(|| Hit {
            rule: &RULE,
            line: row + 1,
            shape: Digest::of(key.as_str()),
            evidence: String::new(),
            tests: Vec::new(),
        })
    };
    crate::secrets::keys(text).into_iter().filter_map(hit).collect()
}
