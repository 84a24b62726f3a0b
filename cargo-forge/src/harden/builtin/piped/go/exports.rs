//! Lists a package's exported names for the worker, which learns their types by reflection.

use super::super::sources::Sources;
use super::build::Package;
use crate::audit::source::{Source, field};
use crate::syntax::{descendants, named_children};
use std::collections::BTreeSet;
use tree_sitter::Node;

#[derive(Default)]
pub struct Exports {
    /// The kind of each, its name with any type arguments, and an expression for it.
    values: Vec<(&'static str, String, String)>,
    methods: BTreeSet<String>,
}

impl Exports {
    pub fn of(sources: &Sources, files: &[String]) -> Self {
        let mut exports = Self::default();
        for source in files.iter().filter_map(|file| Source::parse(file, sources.files.get(file)?)) {
            for declaration in named_children(source.root()) {
                let specs = named_children(declaration).flat_map(|it| {
                    std::iter::once(it).chain(named_children(it).filter(move |_| it.kind() == "var_spec_list"))
                });
                std::iter::once(declaration).chain(specs).for_each(|node| exports.add(&source, node));
            }
        }
        exports
    }

    fn add(&mut self, source: &Source<'_>, node: Node<'_>) {
        let Some(name) = field(node, &["name"]).map(|it| source.of(it)).filter(|it| it.starts_with(char::is_uppercase))
        else {
            return;
        };
        let name = format!(
            "{name}{}",
            field(node, &["type_parameters"]).map_or(String::new(), |it| type_arguments(source, it))
        );
        match node.kind() {
            "function_declaration" => self.values.push(("function", name.clone(), name)),
            "method_declaration" => _ = self.methods.insert(name),
            "type_spec" => self.values.push(("type", name.clone(), format!("(*{name})(nil)"))),
            "const_spec" | "var_spec" => self.values.push(("value", name.clone(), name)),
            _ => {}
        }
    }

    /// The lines of a file for `package`. Each export has one, so that it can be dropped.
    pub fn registry(&self, Package { name: package, import_path, .. }: &Package, worker: &str) -> Vec<String> {
        let methods = Vec::from_iter(self.methods.iter().map(String::as_str)).join(" ");
        let mut lines = vec![
            format!("package {package}"),
            format!("import \"{worker}\""),
            "func forgeHit(block int) { forgeworker.Hit(block) }".to_owned(),
            "func forgeRefuse() { forgeworker.Refuse() }".to_owned(),
            // A variable may get its value in an `init` that runs later.
            format!(
                "func init() {{ forgeworker.Register(\"{methods}\", func() []forgeworker.Export {{ return []forgeworker.Export{{"
            ),
        ];
        lines.extend(self.values.iter().map(|(kind, name, value)| {
            format!("forgeworker.Export{{Package: \"{package}\", Path: \"{import_path}\", Name: \"{name}\", Kind: \"{kind}\", Value: {value}}},")
        }));
        lines.push("} }) }\n".to_owned());
        lines
    }
}

/// Types that are likely to meet the constraints.
fn type_arguments(source: &Source<'_>, parameters: Node<'_>) -> String {
    let mut arguments = Vec::new();
    for declaration in named_children(parameters) {
        let constraint = field(declaration, &["type"]).map_or("", |it| source.of(it)).trim_start_matches('~');
        let starts = [("[]byte", "[]byte"), ("[]", "[]int"), ("map[", "map[int]int"), ("string", "string")];
        let fitting = starts.into_iter().find(|(start, _)| constraint.starts_with(start)).map(|(_, ty)| ty);
        let fitting = fitting.unwrap_or(
            if constraint.to_lowercase().contains("float") && !constraint.to_lowercase().contains("int") {
                "float64"
            } else {
                "int"
            },
        );
        arguments.extend(descendants(declaration).filter(|it| it.kind() == "identifier").map(|_| fitting));
    }
    format!("[{}]", arguments.join(", "))
}
