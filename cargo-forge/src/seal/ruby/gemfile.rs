//! Seals the parts of the Gemfile that can affect a test run.

use super::effects::Effects;
use super::{Dialect, labels, lower};
use crate::error::Result;
use crate::paths;
use crate::seal::core::{Kind, Node, Source};
use crate::seal::{Part, PartKind};
use crate::tree::Tree;

/// Gems that do not come from a gem server, and code in the Gemfile that acts on the process.
pub fn gemfile_parts(tree: &Tree, project: &str, dialect: Dialect) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for file in ["Gemfile", "gems.rb"].map(|name| paths::join(project, name)) {
        let Some(text) = tree.text(&file)? else { continue };
        let program = lower::parse(&file, &text)?;
        let source = Source::new(&file, text);
        let mut seal = |node: &Node, name: String| parts.push(source.part(PartKind::Setting, name, node));
        program.visit(&mut |node| {
            if node.commands(&["gem"]) && node.tags().any(|tag| ["path", "git", "github"].contains(&tag)) {
                seal(node, format!("gem {}", node.first_literal().unwrap_or_default()));
            } else if node.commands(&["path", "git", "github"]) && node.block().is_some() {
                seal(node, node.text.clone());
            }
            true
        });
        let effects = Effects::of(&program, dialect, &|_| true);
        let acts = |node: &&Node| effects.disturbs(version_in(node, &program).unwrap_or(node));
        program.children.iter().filter(acts).for_each(|node| seal(node, labels::of_statement(node)));
    }
    Ok(parts)
}

/// The value that `statement` gives to a constant, if that only says which version of some gems to take.
fn version_in<'a>(statement: &'a Node, program: &Node) -> Option<&'a Node> {
    let (constant, value) =
        statement.assignment().filter(|(it, _)| it.kind == Kind::Constant && it.children.is_empty())?;
    let uses = |node: &Node| node.walk().filter(|it| it.is(Kind::Constant, &constant.text)).count();
    let versions = program.walk().filter(|node| node.commands(&["gem"])).flat_map(|gem| gem.arguments().iter().skip(1));
    let as_version: usize = versions.filter(|argument| argument.kind != Kind::Map).map(uses).sum();
    (as_version > 0 && uses(program) == as_version + 1).then_some(value)
}
