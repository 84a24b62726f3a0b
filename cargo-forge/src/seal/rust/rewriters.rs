//! Seals the attribute macros that can rewrite an item without showing in its digest.

use super::file::Entry;
use super::modules::ModuleId;
use super::resolve::Resolver;
use crate::seal::{Part, PartKind};
use forge_lock::rust::Space;
use std::sync::Arc;

/// A part for each macro on the impl and the inline modules around `entry`, and for each that poses as a tool attribute
/// such as `rustfmt::skip`.
pub fn parts(resolver: &mut Resolver<'_>, module: ModuleId, entry: &Entry) -> Vec<Arc<Part>> {
    let mut macros = Vec::new();
    let mut remarks: Vec<&str> = entry.mentions().tool_attributes.iter().map(String::as_str).collect();
    for attribute in entry.holders().flat_map(|holder| &holder.attributes) {
        match &*attribute.path {
            "cfg" | "path" => {}
            path if attribute.governs_tests() => macros.push(path),
            path if path.contains("::") => remarks.push(path),
            _ => {}
        }
    }
    macros.extend(remarks.into_iter().filter(|path| !belongs_to_a_tool(resolver, module, path)));
    let part = |path: &str| {
        let name = format!("attribute {path} on {}", entry.item().key);
        Arc::new(Part::fact(PartKind::Support, &entry.file.path, name, "a macro that may rewrite it"))
    };
    macros.into_iter().map(part).collect()
}

/// Whether `path` is really a tool's attribute. A crate or module called `rustfmt` or `clippy` would shadow the tool.
fn belongs_to_a_tool(resolver: &mut Resolver<'_>, module: ModuleId, path: &str) -> bool {
    let tool = [path.split("::").next().unwrap_or(path).to_owned()];
    let around = resolver.modules.ancestors(module);
    matches!(&*tool[0], "rustfmt" | "clippy")
        && !around.into_iter().any(|module| resolver.path(module, &tool, Space::Prefix, false).0.exists())
}
