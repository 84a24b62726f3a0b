//! Takes the tests out of a file, and leaves what still builds, on the lines where it was.

use crate::error::Result;
use crate::files::Edit;
use crate::seal::rust::file::File;
use crate::seal::rust::is_test_only;
use crate::seal::rust::package::Package;
use crate::tree::Tree;
use forge_lock::rust::{Item, ItemKind};

pub fn without_tests(tree: &Tree, package: &Package, path: &str) -> Result<Option<Edit>> {
    let Ok(Some(file)) = File::load(tree, path) else { return Ok(None) };
    let source = &file.source;
    let marks_a_test =
        |at: usize| matches!(source.at(at), "test" | "adversarial" | "rstest") && matches!(source.at(at + 1), "]");
    let holds_tests = |item: &Item| match item.kind {
        ItemKind::Module => !item.is_public && is_test_only(source, item) && item.tokens.clone().any(marks_a_test),
        ItemKind::Invocation => item.tokens.clone().any(marks_a_test),
        _ => item.is_test(),
    };
    let (mut kept, mut next) = (String::new(), 0);
    for bytes in source.items[1..].iter().filter(|item| holds_tests(item)).map(|item| source.bytes(&item.tokens)) {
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
