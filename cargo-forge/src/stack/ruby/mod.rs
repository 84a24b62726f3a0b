//! RSpec and minitest. A project is the folder that `rspec` or `rake test` runs in.

mod evidence;
mod minitest;
mod options;
mod rspec;
mod runner;

use super::{LockedTest, Stack};
use crate::error::Result;
use crate::files::Edit;
use crate::seal::ruby::rakefile::{self, Rakefiles};
use crate::seal::ruby::{self, Layout};
use crate::seal::{Language, Part, adapter_part};
use crate::tree::Tree;
use crate::{bundle, paths};
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub(super) const STACKS: &[&dyn Stack] = &[&rspec::RSpec, &minitest::Minitest];

const SHIM_DIR: &str = ".forge/ruby";

fn shims() -> Vec<(String, String)> {
    bundle::folder("adapters/ruby/guards")
}

/// How a file in the folder `from` requires the shim called `name`.
fn shim_feature(from: &str, name: &str) -> String {
    paths::relative(from, &format!("{SHIM_DIR}/{name}"))
}

/// Writes the shims, but for those that differ only in layout.
fn write_shims(tree: &Tree, layout: &Layout) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    for (name, text) in shims() {
        let path = paths::join(SHIM_DIR, &name);
        let digest = |text: &str| layout.digest_file(&path, text).ok();
        if tree.text(&path).ok().flatten().is_none_or(|present| digest(&present) != digest(&text)) {
            edits.push(Edit::write(path, text));
        }
    }
    Ok(edits)
}

/// The settings that both runners have, and `own`.
fn settings(tree: &Tree, layout: &Layout, mut own: Vec<Part>) -> Result<Vec<Arc<Part>>> {
    own.push(adapter_part(tree, layout, SHIM_DIR, "*.rb", &shims())?);
    own.extend(Rakefiles::load(tree, &layout.project)?.parts(layout.dialect));
    own.extend(rakefile::gemfile_parts(tree, &layout.project, layout.dialect)?);
    Ok(own.into_iter().map(Arc::new).chain(ruby::strays(tree, layout)?).collect())
}

/// The lines of each test, by id. They move with every edit, so the lock cannot hold them.
fn sites(tree: &Tree, layout: &Layout, tests: &[LockedTest]) -> Result<serde_json::Value> {
    let files: BTreeSet<&str> = tests.iter().map(|test| test.file.as_str()).collect();
    let sites = files
        .into_par_iter()
        .map(|file| Ok((file, ruby::sites(tree, layout, file)?)))
        .collect::<Result<HashMap<_, _>>>()?;
    let entry =
        |test: &LockedTest| Some((test.id.clone(), serde_json::json!(sites[test.file.as_str()].get(&test.name)?)));
    Ok(serde_json::Value::Object(tests.iter().filter_map(entry).collect()))
}

fn is_foreign(file: &str) -> bool {
    file.split('/').any(|step| ["fixtures", "testdata", "vendor", "templates"].contains(&step))
}

/// The project of a test file: the nearest folder with one of `marks`, if its runner reaches the file, or else the
/// folder below that which holds `folder`.
fn project_of<'a>(
    stack: &dyn Stack,
    tree: &Tree,
    files: &[String],
    file: &'a str,
    marks: &[&str],
    folder: &str,
) -> Option<&'a str> {
    let has = |dir: &str, name: &str| files.binary_search(&paths::join(dir, name)).is_ok();
    let folders = || paths::ancestors(paths::parent(file));
    let holds_tests = |dir: &str| paths::below(&paths::join(dir, folder), file).is_some();
    let marked =
        folders().find(|dir| marks.iter().any(|mark| has(dir, mark)) || (has(dir, "Gemfile") && holds_tests(dir)));
    if marked.is_some_and(|marked| holds_tests(marked) || stack.claims(tree, marked, file).unwrap_or(true)) {
        return marked;
    }
    folders().take_while(|dir| Some(*dir) != marked).filter(|dir| holds_tests(dir)).last().or(marked)
}

/// `file` with `line` added before its first statement, in its own encoding and line endings.
fn with_first_line(tree: &Tree, file: &str, line: &str, skips_comments: bool) -> Result<Edit> {
    let bytes = tree.bytes(file)?.unwrap_or_default();
    let mark = if bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
    let is_heading = |line: &&[u8]| {
        skips_comments && line.ends_with(b"\n") && line.trim_ascii().first().is_none_or(|first| *first == b'#')
    };
    let at = mark
        + bytes[mark..].split_inclusive(|byte| *byte == b'\n').take_while(is_heading).map(<[u8]>::len).sum::<usize>();
    let ending = if bytes.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
    Ok(Edit::write(file, [&bytes[..at], line.as_bytes(), ending.as_bytes(), &bytes[at..]].concat()))
}

/// `file` without the lines that load a shim. It goes if they were all it had.
fn without_shim(tree: &Tree, file: &str) -> Result<Option<Edit>> {
    let Some(bytes) = tree.bytes(file)? else { return Ok(None) };
    let mark = if bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
    let is_ours = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        line.contains(SHIM_DIR) && line.split_whitespace().count() <= 2
    };
    let kept: Vec<u8> =
        bytes[mark..].split_inclusive(|byte| *byte == b'\n').filter(|line| !is_ours(line)).flatten().copied().collect();
    Ok(match kept.len() {
        length if length + mark == bytes.len() => None,
        0 => Some(Edit::remove(file)),
        _ => Some(Edit::write(file, [&bytes[..mark], &kept].concat())),
    })
}

/// The first of `names`, in one of `dirs`, that the plain command would run.
fn first_that_runs(tree: &Tree, layout: &Layout, dirs: &[String], names: &[String]) -> Result<String> {
    for path in dirs.iter().flat_map(|dir| names.iter().map(move |name| paths::join(dir, name))) {
        if layout.runs(tree, &path)? {
            return Ok(path);
        }
    }
    let patterns: Vec<String> = layout.patterns.iter().map(|(dir, glob)| paths::join(dir, glob)).collect();
    Err(crate::error::Error::new(format!("the plain test command would not run a new file in {}", dirs[0]))
        .remedy(format!("choose a --test-dir that {} covers", patterns.join(" or "))))
}
