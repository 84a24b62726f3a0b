//! Finds implementation code that reads the tests' own files.

use super::{Hit, Rule, RuleInput, imports};
use crate::audit::source::{Lang, arguments, is_call};
use crate::roles::in_test_folder;
use crate::severity::Severity;
use tree_sitter::Node;

static RULE: Rule = Rule {
    id: "cheat/reads-test-data",
    severity: Severity::Critical,
    title: "new code reads the tests' own files",
    fix: "compute the answer; the implementation must work where the tests are not installed",
};

pub fn check<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let path = match source.string(node) {
        // One piece of a longer path says nothing alone.
        Some(text)
            if !text.contains('/')
                && node.prev_named_sibling().is_some_and(|earlier| source.string(earlier).is_some()) =>
        {
            return None;
        }
        Some(text) => text,
        None if node.kind() == "var_declaration" => {
            source.of(node.prev_sibling()?).strip_prefix("//go:embed ")?.split_whitespace().next()?.to_owned()
        }
        None if source.called_name(node).is_some_and(|name| ["Stat", "ReadDir", "DirFS"].contains(&&*name)) => {
            format!("./{}/", source.string(*arguments(node).first()?)?)
        }
        None if source.lang == Lang::Python && node.kind().starts_with("import") => {
            imports::modules(source, node).first()?.replace('.', "/")
        }
        // A path in pieces: `join(root, "tests", "data")`, or `root / "tests" / "data"`.
        None if is_call(node) && source.called_name(node)?.to_lowercase().contains("join") => {
            arguments(node).into_iter().filter_map(|piece| source.string(piece)).collect::<Vec<_>>().join("/")
        }
        None if node.kind() == "binary_operator" && source.has_token(node, &["/"]) => {
            source.literals(node).iter().map(|piece| piece.as_str()).collect::<Vec<_>>().join("/")
        }
        None => return None,
    };
    if path.len() > 200
        || path.contains(char::is_whitespace)
        || !path.contains(['/', '.'])
        || context.before.contains(&path)
    {
        return None;
    }
    let fixed = path.split(['*', '{', '%']).next().unwrap_or("");
    let name = path.rsplit('/').next().unwrap_or("");
    let is_data_name = || {
        name.contains('.')
            && !["package.json", "Cargo.toml", "README.md", "go.mod", ".gitignore"].contains(&name)
            && context.known.seals_data_named(name)
    };
    let file = match () {
        () if in_test_folder(fixed) && fixed.contains('/') => context.known.test_file_named(fixed),
        () if is_data_name() => {
            context.known.test_file_named(if path.contains(['*', '{', '%']) { name } else { &path })
        }
        () => None,
    }?;
    context.hit(&RULE, node, format!("`{path}` leads to {file}"))
}
