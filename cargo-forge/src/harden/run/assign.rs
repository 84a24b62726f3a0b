//! Which of a file's tests belong to which of the claims that name it.

use crate::harden::lane::Hypothesis;
use crate::locks::Sealed;
use std::collections::HashSet;

/// One claim's tests, by their sealed names.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Share {
    pub shown: Vec<String>,
    pub variants: Vec<String>,
}

impl Share {
    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.shown.iter().chain(&self.variants)
    }
}

/// A share for each claim. A test that nobody names goes to the likeliest, so that none is lost.
pub(super) fn shares(sealed: &Sealed, claims: &[Hypothesis]) -> Vec<Share> {
    let mut tests: Vec<_> = sealed.seal.tests.iter().collect();
    tests.sort_by_key(|test| test.line);
    assign(tests.into_iter().map(|test| test.name.clone()).collect(), claims)
}

fn assign(mut free: Vec<String>, claims: &[Hypothesis]) -> Vec<Share> {
    let mut shares = vec![Share::default(); claims.len()];
    // One test's name may be the end of another's.
    for matches in [is_called, is_meant] {
        for (claim, share) in claims.iter().zip(&mut shares) {
            let mut take = |names: &[String]| {
                free.extract_if(.., |test| names.iter().any(|name| matches(test, name))).collect::<Vec<_>>()
            };
            share.variants.extend(take(&claim.layout.variants));
            share.shown.extend(take(&claim.layout.tests));
        }
    }
    let (variants, shown): (Vec<String>, Vec<String>) =
        free.into_iter().partition(|test| test.to_lowercase().contains("variant"));
    // Any test that is left would be a stranger to a claim whose own are missing.
    let takes_more = |at: &usize| claims[*at].layout.tests.is_empty() || !shares[*at].shown.is_empty();
    let everyone: Vec<usize> = (0..claims.len()).filter(takes_more).collect();
    if everyone.is_empty() {
        return shares;
    }
    let likeliest = |test: &str, among: &[usize], shares: &[Share]| {
        let likeness = |at: &&usize| {
            let own = words(&format!("{} {}", claims[**at].title, shares[**at].shown.join(" ")));
            (own.intersection(&words(test)).count(), shares[**at].shown.is_empty())
        };
        among.iter().rev().max_by_key(likeness).copied().unwrap_or(0)
    };
    for test in shown {
        // Every claim gets a test before any gets a second.
        let unserved: Vec<usize> = everyone.iter().copied().filter(|at| shares[*at].shown.is_empty()).collect();
        let at = likeliest(&test, if unserved.is_empty() { &everyone } else { &unserved }, &shares);
        shares[at].shown.push(test);
    }
    for test in variants {
        let at = likeliest(&test, &everyone, &shares);
        shares[at].variants.push(test);
    }
    shares
}

/// Runners and people join a test's groups and its title in many ways.
fn plain(name: &str) -> String {
    name.split(|c: char| c.is_whitespace() || ":>#›".contains(c))
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

fn is_called(test: &str, name: &str) -> bool {
    plain(test) == plain(name) || test.rsplit(['>', ':', '#']).next().is_some_and(|title| plain(title) == plain(name))
}

/// Whether `name` is `test` with more or fewer of its groups, with its file, or with one of its cases.
fn is_meant(test: &str, name: &str) -> bool {
    let (test, name) = (plain(test), plain(name));
    let without_case = name.split(['[', '/']).next().unwrap_or("");
    test.ends_with(&format!(" {name}"))
        || name.ends_with(&format!(" {test}"))
        || test.rsplit(' ').next() == Some(without_case)
}

fn words(text: &str) -> HashSet<String> {
    let mut spaced = String::new();
    for c in text.chars() {
        spaced.extend((c.is_uppercase() || !c.is_alphanumeric()).then_some(' '));
        spaced.extend(c.to_lowercase().filter(|c| c.is_alphanumeric()));
    }
    spaced.split(' ').filter(|word| word.len() > 2 && *word != "test").map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harden::lane::Layout;

    fn shares_of(tests: &[&str], claims: &[(&str, &[&str], &[&str])]) -> Vec<String> {
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>();
        let claim = |(title, tests, variants): &(&str, &[&str], &[&str])| Hypothesis {
            title: (*title).to_owned(),
            layout: Layout { tests: owned(tests), variants: owned(variants), ..Layout::default() },
            ..Hypothesis::default()
        };
        let shares = assign(owned(tests), &claims.iter().map(claim).collect::<Vec<_>>());
        shares.iter().map(|share| format!("{} | {}", share.shown.join(", "), share.variants.join(", "))).collect()
    }

    #[test]
    fn a_name_may_be_given_as_any_runner_prints_it() {
        let tests = ["Cart > adds", "Cart > never adds", "TestA::test_x", "TestRows"];
        let claims: [(_, &[_], &[_]); 2] =
            [("a", &["adds"], &["t.py::TestA::test_x"]), ("b", &["Cart never adds"], &["TestRows/empty"])];
        assert_eq!(shares_of(&tests, &claims), ["Cart > adds | TestA::test_x", "Cart > never adds | TestRows"]);
    }

    #[test]
    fn unnamed_tests_go_by_their_words_and_then_by_their_order() {
        let claims: [(_, &[_], &[_]); 2] = [("pay takes a negative amount", &[], &[]), ("refund too much", &[], &[])];
        let tests = ["test_refund", "test_pay", "test_refund_variant"];
        assert_eq!(shares_of(&tests, &claims), ["test_pay | ", "test_refund | test_refund_variant"]);
        assert_eq!(shares_of(&["test_a", "test_b"], &claims), ["test_a | ", "test_b | "]);
    }
}
