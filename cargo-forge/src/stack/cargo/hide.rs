//! Takes the tests out of a file, and leaves what still builds, on the lines where it was.

use crate::error::Result;
use crate::files::Edit;
use crate::seal::rust::file::File;
use crate::seal::rust::is_test_only;
use crate::seal::rust::package::Package;
use crate::tree::Tree;
use forge_lock::rust::{Item, ItemKind, Source};
use std::ops::Range;

pub fn without_tests(tree: &Tree, package: &Package, path: &str) -> Result<Option<Edit>> {
    let Ok(Some(file)) = File::load(tree, path) else { return Ok(None) };
    let source = &file.source;
    let (mut kept, mut next) = (String::new(), 0);
    for bytes in source.items[1..].iter().flat_map(|item| tests_of(source, item)).map(|tokens| source.bytes(&tokens)) {
        if let Some(before) = source.text.get(next..bytes.start) {
            // The comments above a test describe it.
            let mut before = before.trim_end();
            while let Some(rest) = without_last_comment(before) {
                before = rest.trim_end();
            }
            keep(&mut kept, &source.text[..next], before);
            kept.push('\n');
            next = bytes.end;
        }
    }
    if next == 0 {
        return Ok(None);
    }
    // The root of a test target holds nothing but tests and their helpers. A declared one has to exist.
    Ok(Some(match package.rooted_at(tree, "test", path) {
        Some(_) if package.manifest["test"].is_null() => Edit::remove(path),
        Some(target) if target.runs => Edit::write(path, ""),
        _ => {
            keep(&mut kept, &source.text[..next], &source.text[next..]);
            Edit::write(path, kept)
        }
    }))
}

/// The runs of tokens to take out of `item`.
fn tests_of(source: &Source, item: &Item) -> Vec<Range<usize>> {
    let is_all_tests = match item.kind {
        ItemKind::Module => !item.is_public && is_test_only(source, item) && marks_a_test(source, &item.tokens),
        ItemKind::Invocation if marks_a_test(source, &item.tokens) => {
            // A macro such as `cfg_if!` wraps the library's own items too.
            let tests = tests_within(source, &item.tokens);
            let mut rest = (item.head..item.tokens.end).filter(|at| !tests.iter().any(|test| test.contains(at)));
            let declares = |at: usize| matches!(source.at(at), "pub" | "impl" | "fn" | "struct" | "enum" | "trait");
            if !tests.is_empty() && !is_test_only(source, item) && rest.any(declares) {
                return tests;
            }
            true
        }
        _ => item.is_test(),
    };
    Vec::from_iter(is_all_tests.then(|| item.tokens.clone()))
}

fn marks_a_test(source: &Source, tokens: &Range<usize>) -> bool {
    tokens.clone().any(|at| matches!(source.at(at), "test" | "adversarial" | "rstest") && source.at(at + 1) == "]")
}

/// The test functions and test modules among a macro's arguments, which need not be valid Rust.
fn tests_within(source: &Source, tokens: &Range<usize>) -> Vec<Range<usize>> {
    let (mut tests, mut at) = (Vec::new(), tokens.start);
    while at < tokens.end {
        let mut head = at;
        while source.at(head) == "#" && source.at(head + 1) == "[" {
            head = source.after(head + 1);
        }
        let needs_test = |at: usize| matches!(source.at(at), "cfg" | "all") && source.at(at + 2) == "test";
        let is_gated = source.at(head) == "mod" && (at..head).any(needs_test);
        let mut rest = std::iter::successors(Some(head), |&at| (at + 1 < tokens.end).then(|| source.after(at)));
        let test = (is_gated || marks_a_test(source, &(at..head)))
            .then(|| rest.find(|&at| matches!(source.at(at), "{" | "}" | ")" | "]" | ";")))
            .flatten()
            .filter(|&last| last < tokens.end && source.at(last) == "{")
            .map(|body| at..source.after(body))
            .filter(|test| marks_a_test(source, test));
        at = test.as_ref().map_or(head.max(at + 1), |test| test.end);
        tests.extend(test);
    }
    tests
}

/// Adds `code`, which came after `earlier`. Findings and changes name it by its line, so blank lines fill the gap.
fn keep(kept: &mut String, earlier: &str, code: &str) {
    if !code.trim().is_empty() {
        let lines = |text: &str| text.matches('\n').count();
        *kept += &"\n".repeat(lines(earlier).saturating_sub(lines(kept)));
    }
    *kept += code;
}

fn without_last_comment(text: &str) -> Option<&str> {
    let (rest, last) = text.rsplit_once('\n').unwrap_or(("", text));
    (last.trim_start().starts_with("//") && !last.trim_start().starts_with("//!")).then_some(rest)
}
