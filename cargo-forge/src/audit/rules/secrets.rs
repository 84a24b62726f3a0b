//! Keys in any text file. No report ever repeats one.

use super::{Hit, Rule};
use crate::severity::Severity;
use forge_lock::Digest;
use regex::Regex;
use std::ops::Range;
use std::sync::LazyLock;

static RULE: Rule = Rule {
    id: "security/secret",
    severity: Severity::High,
    title: "this looks like a real key",
    fix: "revoke it, and read it from the environment",
};

const STARTS: [&str; 12] =
    ["AKIA", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xox", "sk-", "sk_live_", "AIza", "npm_", "-----BEGIN"];

static KEY: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"AKIA[0-9A-Z]{16}",
        r"(?:gh[pos]_|npm_)[A-Za-z0-9]{36,}",
        r"github_pat_[A-Za-z0-9_]{50,}",
        r"glpat-[A-Za-z0-9_-]{20,}",
        r"xox[abps]-[A-Za-z0-9-]{24,}",
        r"sk-[A-Za-z0-9_-]{40,}",
        r"sk_live_[A-Za-z0-9]{24,}",
        r"AIza[A-Za-z0-9_-]{35}",
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\\n|\n)[A-Za-z0-9+/=]{40,}",
    ];
    Regex::new(&format!("(?-u)(?:\\b|-----)?(?:{})", forms.join("|"))).expect("the pattern is a literal")
});

fn may_hold_a_key(text: &str) -> bool {
    STARTS.iter().any(|start| text.contains(start))
}

pub fn find(text: &str, lines: &[Range<usize>]) -> Vec<Hit> {
    if !may_hold_a_key(text) {
        return Vec::new();
    }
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
    KEY.find_iter(text).filter_map(hit).collect()
}

/// `text` with each key replaced, on the same lines.
pub fn masked(text: &str) -> String {
    match may_hold_a_key(text) {
        true => KEY
            .replace_all(text, |key: &regex::Captures<'_>| {
                format!("[a key]{}", "\n".repeat(key[0].matches('\n').count()))
            })
            .into_owned(),
        false => text.to_owned(),
    }
}
