//! The test files of a Go package share one namespace, and the author of a new one may not have seen the others.

use crate::error::Result;
use crate::paths;
use crate::stack::Renamed;
use crate::syntax::{self, descendants, named_children, text_of};
use crate::tree::Tree;
use std::collections::BTreeSet;
use tree_sitter::Node;

pub fn rename(tree: &Tree, file: &str, text: &str) -> Result<Renamed> {
    let parse = |file: &str, text: &str| syntax::parse_leniently(tree_sitter_go::LANGUAGE, file, text);
    let own = parse(file, text)?;
    let mut taken: BTreeSet<String> = BTreeSet::new();
    for other in tree.list(paths::parent(file), "*_test.go")?.iter().filter(|other| *other != file) {
        let theirs = tree.text(other)?.unwrap_or_default();
        let parsed = parse(other, &theirs)?;
        if package(parsed.root_node(), &theirs) == package(own.root_node(), text) {
            taken.extend(declared(parsed.root_node(), &theirs).map(str::to_owned));
        }
    }
    let with_new_name = |name: &str| {
        // An example's name has to stay that of what it shows.
        let infix = if name.starts_with("Example") { "_v" } else { "" };
        let mut numbered = (2..).map(|number| format!("{name}{infix}{number}"));
        (name.to_owned(), numbered.find(|new| !taken.contains(new) && !text.contains(new)).unwrap_or_default())
    };
    let clashes = declared(own.root_node(), text).filter(|name| taken.contains(*name));
    let names: Vec<(String, String)> = clashes.map(with_new_name).collect();
    let uses: Vec<Node<'_>> = descendants(own.root_node()).filter(|node| is_a_use(*node)).collect();
    let mut renamed = text.to_owned();
    for node in uses.into_iter().rev() {
        if let Some((_, new)) = names.iter().find(|(old, _)| old == text_of(node, text)) {
            renamed.replace_range(node.byte_range(), new);
        }
    }
    Ok(Renamed { text: renamed, names })
}

/// Not a field's name in a literal, nor a name from another package.
fn is_a_use(node: Node<'_>) -> bool {
    let Some(parent) = node.parent() else { return false };
    let is_key =
        parent.parent().is_some_and(|pair| pair.kind() == "keyed_element" && pair.named_child(0) == Some(parent));
    matches!(node.kind(), "identifier" | "type_identifier") && parent.kind() != "qualified_type" && !is_key
}

fn package<'a>(root: Node<'_>, text: &'a str) -> Option<&'a str> {
    named_children(root).find(|node| node.kind() == "package_clause")?.named_child(0).map(|name| text_of(name, text))
}

fn declared<'a>(root: Node<'_>, text: &'a str) -> impl Iterator<Item = &'a str> {
    let (mut pending, mut names) = (Vec::from_iter(named_children(root)), Vec::new());
    while let Some(node) = pending.pop() {
        match node.kind() {
            "type_declaration" | "var_declaration" | "var_spec_list" | "const_declaration" => {
                pending.extend(named_children(node))
            }
            "function_declaration" | "type_spec" | "type_alias" | "var_spec" | "const_spec" => {
                names.extend(node.children_by_field_name("name", &mut node.walk()).map(|name| text_of(name, text)))
            }
            _ => {}
        }
    }
    names.into_iter().filter(|name| !["_", ",", "init", "TestMain"].contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Edit;

    #[test]
    fn only_names_that_the_same_package_declares_are_changed() {
        let empty = tempfile::tempdir().unwrap();
        let tree = Tree::open(empty.path()).edited([
            Edit::write("p/old_test.go", "package p_test\nfunc check() {}\nvar (\n\twant = 1\n)\nfunc TestA() {}\n"),
            Edit::write("p/inner_test.go", "package p\nfunc TestB() {}\n"),
        ]);
        let text = "package p_test\nconst want = 2\nfunc check() {}\nfunc TestA() { check(); _ = row{want: want}.want }\nfunc TestB() {}\n";
        assert_eq!(
            rename(&tree, "p/new_test.go", text).unwrap().text,
            "package p_test\nconst want2 = 2\nfunc check2() {}\nfunc TestA2() { check2(); _ = row{want: want2}.want }\nfunc TestB() {}\n"
        );
    }
}
