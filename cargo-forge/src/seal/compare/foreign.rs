//! Recognises names that belong to the language or to a library, so that swapping one is not taken for a renaming.

use super::Comparison;
use crate::roles::Language;
use crate::seal::among;
use crate::seal::core::{Kind, Node};

/// Groups of standard library names that can replace each other but check different things, such as `all` and `any`.
/// Types are not known, so a swap within a group never counts as a renaming.
const RIVALS: [&str; 9] = [
    "all any none one every some",
    "min max first last len length size count cap sum abs round floor ceil trunc",
    "keys values items entries",
    "lower upper downcase upcase tolowercase touppercase strip lstrip rstrip trim trimstart trimend",
    "startswith endswith startwith endwith hasprefix hassuffix contains includes include match search fullmatch",
    "eq eql equal equals ne lt le gt ge before after issubset issuperset isdisjoint",
    "ok err isok iserr issome isnone some none unwrap unwraperr",
    "empty isempty any nil zero positive negative even odd exists exist isfile isdir",
    "find filter select reject exclude sort sorted reverse reversed unique uniq set list",
];

fn are_rivals(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| name.replace(['_', '?'], "").to_lowercase());
    // These all mean the same.
    let is_a_size = |name: &str| among("len length size count", name);
    one != other
        && !(is_a_size(&one) && is_a_size(&other))
        && RIVALS.iter().any(|it| among(it, &one) && among(it, &other))
}

impl Comparison<'_> {
    /// Whether the name in `old` may be the implementation's, so that `new` may be its new name.
    pub(super) fn may_be_renamed(&self, old: &Node, new: &Node, language: Option<Language>) -> bool {
        let links = || self.old.parts.iter().filter_map(|part| part.text.as_ref()?.link.as_deref());
        let is_from_a_library = |name: &str| {
            let mut links = links().filter(|link| link.name == name && !link.is_test_side);
            links.any(|link| link.steps.first().is_some_and(|package| !self.implementation.had_module(package)))
        };
        match (old.kind, language) {
            _ if self.renamed.get(&old.text) == Some(&new.text) => true,
            (Kind::Name, Some(Language::Python | Language::JavaScript)) => {
                links().any(|link| link.name == old.text || link.name == "*" && !are_rivals(&old.text, &new.text))
            }
            _ if are_rivals(&old.text, &new.text) => false,
            (Kind::Member, Some(Language::Go)) => old.child_of(Kind::Member, 0).is_none_or(|object| {
                let implementation = self.implementation;
                object.kind != Kind::Import
                    || implementation.folder_of_package(implementation.before, &object.text).is_some()
            }),
            (Kind::Member, Some(Language::Python)) => !old.steps().first().is_some_and(|root| is_from_a_library(root)),
            _ => true,
        }
    }

    /// Whether the keyword arguments changed in a call of something that the project does not define.
    pub(super) fn has_other_foreign_keywords(&self, old: &Node, new: &Node) -> bool {
        let keywords = |call: &Node| -> Vec<String> {
            let keywords = call.arguments().iter().filter(|it| it.kind == Kind::Keyword && it.text != "marks");
            keywords.map(|it| it.text.clone()).collect()
        };
        let is_the_projects = |name: &str| self.implementation.had_defined(name) || self.renamed.contains_key(name);
        keywords(old) != keywords(new) && !is_the_projects(old.callee_name())
    }
}
