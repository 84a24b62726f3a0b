//! RSpec and minitest. A project is the folder that `rspec` or `rake test` runs in.

mod detect;
mod evidence;
mod minitest;
mod options;
mod rspec;
mod rspec_report;
mod runner;
mod shims;
mod sites;

use super::Stack;
use crate::error::{Error, Result};
use crate::paths;
use crate::seal::Part;
use crate::seal::ruby::{self, Layout, Rakefiles};
use crate::tree::Tree;
use std::sync::Arc;

pub(super) const STACKS: &[&dyn Stack] = &[&rspec::RSpec, &minitest::Minitest];

/// The settings that both runners have, and `own`.
fn settings(tree: &Tree, layout: &Layout, mut own: Vec<Part>) -> Result<Vec<Arc<Part>>> {
    own.push(shims::part(tree)?);
    own.extend(Rakefiles::load(tree, &layout.project)?.parts(layout.dialect));
    own.extend(ruby::gemfile_parts(tree, &layout.project, layout.dialect)?);
    Ok(own.into_iter().map(Arc::new).chain(ruby::strays(tree, layout)?).collect())
}

/// The first of `names`, in one of `dirs`, that the plain command would run.
fn first_that_runs(tree: &Tree, layout: &Layout, dirs: &[String], names: &[String]) -> Result<String> {
    for path in dirs.iter().flat_map(|dir| names.iter().map(move |name| paths::join(dir, name))) {
        if layout.runs(tree, &path)? {
            return Ok(path);
        }
    }
    let patterns: Vec<String> = layout.patterns.iter().map(|(dir, glob)| paths::join(dir, glob)).collect();
    Err(Error::new(format!("the plain test command would not run a new file in {}", dirs[0]))
        .remedy(format!("choose a --test-dir that {} covers", patterns.join(" or "))))
}
