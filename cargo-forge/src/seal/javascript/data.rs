//! The data files that code names: `path.join(__dirname, 'data', name)`, `new URL('./a.json', import.meta.url)`.

use super::ast::{self, Node};
use super::resolve::Sources;
use super::scope::{self, Item, Scope};
use super::{literal, lower, side};
use crate::error::Result;
use crate::paths;
use crate::seal::{Boundary, Part, PartKind, Side};
use forge_lock::Digest;
use std::sync::Arc;

/// In an evaluated path: the repository's root, and text that is only known at run time.
const ROOT: char = '\u{1}';
const UNKNOWN: char = '\0';

const CONSTANT_DEPTH: usize = 6;

/// How the code that names a file reads it. Layout counts unless it is known not to.
#[derive(Debug, Clone, Copy)]
pub struct Reading {
    pub parses_json: bool,
    pub runs_code: bool,
}

pub fn named_by(sources: Sources<'_>, item: &Item) -> Result<Vec<Arc<Part>>> {
    let mut found = Vec::new();
    ast::walk(&item.node, &mut |node| {
        let is_module = scope::required(node).is_some() || node.kind == "import_statement";
        if is_module || item.holes.iter().any(|hole| Arc::ptr_eq(hole, node)) {
            return false;
        }
        let is_path = match node.kind {
            "string" | "template_string" => true,
            "binary_expression" => node.has("+"),
            _ => node
                .call()
                .is_some_and(|(callee, _)| matches!(callee.dotted().last(), Some(&("join" | "resolve" | "URL")))),
        };
        let path = is_path.then(|| evaluate(node, &item.scope, &sources.setup.project, CONSTANT_DEPTH));
        let is_anchored = path.as_ref().is_some_and(|path| path.starts_with(ROOT));
        found.extend(path.filter(|path| is_anchored || looks_like_path(path)));
        !is_anchored
    });
    let source = &item.scope.source;
    let mut parts = Vec::new();
    for path in found {
        let key = sources.key(&format!("{}\0{path}", source.file));
        let sealed = sources.tree.memo::<Vec<Arc<Part>>>(&key, |tree| {
            let parses_json = source.text.contains("JSON.parse") || source.text.contains("readJson");
            let reading = Reading { parses_json, runs_code: !source.text.contains("readFile") };
            at_path(Sources { tree, ..sources }, &source.file, &path, reading)
        })?;
        parts.extend(sealed.iter().cloned());
    }
    Ok(parts)
}

/// The repository path that an expression in a config file gives, if it is fully known.
pub fn path_of(node: &Node, scope: &Arc<Scope>, folder: &str) -> Option<String> {
    let path = evaluate(node, scope, folder, CONSTANT_DEPTH);
    (!path.contains(UNKNOWN))
        .then(|| path.strip_prefix(ROOT).map_or_else(|| paths::join(folder, &path), |path| paths::join("", path)))
}

fn looks_like_path(text: &str) -> bool {
    let is_plain = |character: char| character.is_alphanumeric() || "/._-@\0".contains(character);
    let known = text.trim_start_matches([UNKNOWN, '/']);
    text.len() < 200
        && !text.starts_with('/')
        && known.contains(['/', '.'])
        && known.contains(char::is_alphabetic)
        && text.chars().all(is_plain)
}

fn evaluate(node: &Node, scope: &Arc<Scope>, cwd: &str, depth: usize) -> String {
    let of = |node: &Node| evaluate(node, scope, cwd, depth);
    let file = &scope.source.file;
    if let Some((callee, arguments)) = node.call() {
        return match (callee.dotted().last().copied(), arguments) {
            (Some("cwd"), []) => format!("{ROOT}/{cwd}"),
            (Some("fileURLToPath" | "normalize"), [path]) => of(path),
            (Some("dirname"), [path]) => format!("{}/..", of(path)),
            (Some("URL"), [path, base]) => format!("{}/../{}", of(base), of(path)),
            (Some("join" | "resolve"), [_, ..]) => {
                let steps: Vec<String> = arguments.iter().map(of).collect();
                steps[steps.iter().rposition(|step| step.starts_with(ROOT)).unwrap_or(0)..].join("/")
            }
            _ => UNKNOWN.to_string(),
        };
    }
    match (node.kind, &node.dotted()[..], &node.children[..]) {
        ("string" | "piece", ..) => node.text.clone(),
        ("template_string", _, parts) => parts.iter().map(of).collect(),
        ("binary_expression", _, [left, operator, right]) if operator.kind == "+" => of(left) + &of(right),
        (_, ["__dirname"] | ["import.meta", "dirname"], _) => format!("{ROOT}/{}", paths::parent(file)),
        (_, ["__filename"] | ["import.meta", "url" | "filename"], _) => format!("{ROOT}/{file}"),
        ("identifier", ..) if depth > 0 => match scope.constant(&node.text) {
            Some((home, value)) => evaluate(value, home, cwd, depth - 1).chars().take(400).collect(),
            None => UNKNOWN.to_string(),
        },
        _ => match node.member() {
            Some((url, "pathname" | "href")) => of(url),
            _ => UNKNOWN.to_string(),
        },
    }
}

fn at_path(sources: Sources<'_>, reader: &str, path: &str, reading: Reading) -> Result<Vec<Arc<Part>>> {
    let (tree, home) = (sources.tree, paths::parent(reader));
    let (bases, rest) = match path.strip_prefix(ROOT) {
        Some(rest) => (vec![""], rest),
        None => (vec![home, sources.setup.project.as_str()], path.trim_start_matches([UNKNOWN, '/'])),
    };
    // Where part of the path is unknown, any file of the folder before it may be meant.
    let (known, suffix) = match rest.split_once(UNKNOWN) {
        Some((before, _)) => (paths::parent(before), rest.rsplit(UNKNOWN).next()),
        None => (rest, None),
    };
    if !path.starts_with(ROOT) && !known.contains(char::is_alphanumeric) {
        return Ok(Vec::new());
    }
    let mut parts = Vec::new();
    for target in bases.iter().map(|base| paths::join(base, known)).filter(|target| !target.contains("node_modules")) {
        let holds_reader = paths::below(&target, reader).is_some();
        // A config names code and folders for the runner to load, and those are sealed as they are used.
        if sources.setup.reads_config && (suffix.is_some() || side::is_code(&target) || !tree.is_file(&target)) {
            continue;
        }
        if suffix.is_none() && is_data(sources, home, &target)? && tree.is_file(&target) {
            parts.extend(file_part(sources, &target, reading)?);
        } else if (suffix.is_some() || !holds_reader)
            && is_data(sources, home, &paths::join(&target, "_"))?
            && tree.is_dir(&target)
        {
            for file in tree.list(&target, "**/*")?.iter().filter(|file| file.ends_with(suffix.unwrap_or(""))) {
                let is_other_test = file.contains("__snapshots__/") || holds_reader && side::is_code(file);
                if !is_other_test {
                    parts.extend(file_part(sources, file, reading)?);
                }
            }
        }
    }
    Ok(parts)
}

/// Data is on the test side, or is not code and lies with a test that sits among the sources.
fn is_data(sources: Sources<'_>, home: &str, file: &str) -> Result<bool> {
    let project = &sources.setup.project;
    let beside = home != project && paths::below(home, file).is_some() && paths::file_name(file).contains('.');
    Ok(side::is_test_side(sources.tree, project, file)? || beside && !side::is_code(file))
}

/// A data file. JSON that is parsed and code that is run are sealed by content, since formatters rewrite them.
pub fn file_part(sources: Sources<'_>, file: &str, reading: Reading) -> Result<Option<Arc<Part>>> {
    let is_json = paths::extension(file) == "json" && reading.parses_json;
    let is_script = || {
        let first_line =
            |text: Arc<str>| text.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains("node"));
        paths::extension(file).is_empty() && sources.tree.text(file).ok().flatten().is_some_and(first_line)
    };
    let is_code = reading.runs_code && (side::is_code(file) || is_script());
    let part = sources.tree.memo(&format!("javascript data\0{is_json}{is_code}\0{file}"), |tree| {
        if tree.is_ignored(file)? || Boundary::of(tree)?.side(file) == Some(Side::Implementation) {
            return Ok(None);
        }
        let text = (is_json || is_code).then(|| tree.text(file).ok().flatten()).flatten();
        let by_content = text.and_then(|text| {
            let digest = match is_json {
                true => serde_json::from_str::<serde::de::IgnoredAny>(&text)
                    .ok()
                    .map(|_| Digest::of(literal::compact_json(&text))),
                false => lower::parse(file, &text).ok().map(|root| root.digest()),
            };
            Some(Part::source(PartKind::Data, file, "content", digest?, &text, 0..text.len()))
        });
        let part = if by_content.is_some() { by_content } else { Part::data(tree, file)? };
        Ok(part.map(|part| Arc::new(part.free_to_add())))
    })?;
    Ok(Option::clone(&part))
}
