//! Blanks out Flow's types, which oxc cannot parse, by using tree-sitter's TypeScript grammar, which mostly can.

use crate::syntax;

/// `text` with spaces in place of its types, so that every offset stays. Nothing if the grammar refuses it too.
pub fn without_types(file: &str, text: &str) -> Option<String> {
    let tree = syntax::parse(tree_sitter_typescript::LANGUAGE_TSX, file, text).ok()?;
    let mut bytes = text.as_bytes().to_vec();
    for node in syntax::descendants(tree.root_node()) {
        let has = |word: &str| syntax::children(node).any(|child| !child.is_named() && child.kind() == word);
        let is_type = match node.kind() {
            "type_annotation" | "type_arguments" | "type_parameters" | "type_alias_declaration" => true,
            "import_statement" => has("type") || has("typeof"),
            "export_statement" => {
                node.child_by_field_name("declaration").is_some_and(|it| it.kind() == "type_alias_declaration")
            }
            _ => false,
        };
        if is_type {
            bytes[node.byte_range()].fill(b' ');
        }
    }
    String::from_utf8(bytes).ok()
}
