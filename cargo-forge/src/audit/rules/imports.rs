//! Reads import statements, and reports those that the config forbids.

use super::{Hit, Rule, RuleInput};
use crate::audit::source::{Source, arguments, field};
use crate::paths;
use crate::severity::Severity;
use crate::syntax::{descendants, named_children};
use tree_sitter::Node;

static RULE: Rule = Rule {
    id: "drift/forbidden-import",
    severity: Severity::High,
    title: "the project's config forbids this import here",
    fix: "go through the module that is meant to own it",
};

/// The modules that `node` imports. A relative path is given from the repository's root.
pub fn modules(source: &Source<'_>, node: Node<'_>) -> Vec<String> {
    let resolved =
        |name: String| if name.starts_with('.') { paths::join(paths::parent(source.path), &name) } else { name };
    let dotted = |name: Node<'_>| source.of(field(name, &["name"]).unwrap_or(name)).to_owned();
    match node.kind() {
        "import_statement" | "export_statement" | "import_spec" if field(node, &["source", "path"]).is_some() => {
            field(node, &["source", "path"]).and_then(|path| source.string(path)).map(resolved).into_iter().collect()
        }
        "import_statement" => named_children(node).map(dotted).collect(),
        "import_from_statement" => {
            let mut names = named_children(node).map(dotted);
            let package = names.next().unwrap_or_default();
            std::iter::once(package.clone()).chain(names.map(|name| format!("{package}.{name}"))).collect()
        }
        "use_declaration" => descendants(node)
            .filter(|name| matches!(name.kind(), "identifier" | "scoped_identifier"))
            .map(|name| used_path(source, name))
            .collect(),
        _ => {
            let callee =
                source.callee(node).filter(|callee| ["require", "import", "require_relative"].contains(&&**callee));
            let name = callee.as_ref().and_then(|_| source.string(*arguments(node).first()?));
            name.map(|name| if callee.as_deref() == Some("require_relative") { format!("./{name}") } else { name })
                .map(resolved)
                .into_iter()
                .collect()
        }
    }
}

/// The full path of a name in a nested Rust `use` list.
fn used_path(source: &Source<'_>, name: Node<'_>) -> String {
    let lists = crate::audit::source::ancestors(name).filter(|outer| outer.kind() == "scoped_use_list");
    let prefixes = lists.filter_map(|list| field(list, &["path"])).filter(|path| path.end_byte() <= name.start_byte());
    prefixes.fold(source.squeezed(name), |rest, path| format!("{}::{rest}", source.squeezed(path)))
}

pub fn check<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let applies = context.imports.iter().filter(|(_, from)| {
        from.as_ref().is_none_or(|from| paths::ancestors(context.source.path).any(|path| from.is_match(path)))
    });
    let mut forbidden = applies.map(|(module, _)| *module).peekable();
    forbidden.peek()?;
    let imported = modules(context.source, node);
    let covers = |module: &&str| {
        imported.iter().any(|name| {
            name.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '/', ':']))
        })
    };
    context.hit(&RULE, node, format!("`{}` is under forbidden-imports", forbidden.find(covers)?))
}
