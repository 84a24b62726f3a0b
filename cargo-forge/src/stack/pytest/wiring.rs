//! The shim under `.forge/`, and the function in the project's `conftest.py` that loads it.

use crate::error::{Error, Result};
use crate::files::Edit;
use crate::seal::python::{TopLevel, top_level};
use crate::seal::{Part, PartKind, adapter_part};
use crate::tree::Tree;
use crate::{bundle, paths};
use forge_lock::Digest;

const SHIM_DIR: &str = ".forge/pytest";
const SHIM_FILE: &str = "forge_pytest.py";

/// Hooks that pytest calls as soon as it loads a conftest, each with the parameter that is the plugin manager.
const HOOKS: [(&str, &str); 3] = [
    ("pytest_addhooks", "pluginmanager"),
    ("pytest_plugin_registered", "manager"),
    ("pytest_addoption", "pluginmanager"),
];

/// Tells a conftest that `init` made from an empty one that the project needs for its import path.
const HEADER: &str = "# Created by `cargo forge init`. Fixtures of your own are welcome here.\n";

pub fn shim_path() -> String {
    paths::join(SHIM_DIR, SHIM_FILE)
}

fn shim_text() -> String {
    bundle::file(&format!("adapters/pytest/{SHIM_FILE}"))
}

fn conftest(project: &str) -> String {
    paths::join(project, "conftest.py")
}

fn loader(project: &str, (hook, manager): (&str, &str)) -> String {
    let shim = paths::relative(project, &shim_path());
    // A hook that is called again for every plugin must not load the shim each time.
    let once = match hook {
        "pytest_plugin_registered" => {
            "    if globals().setdefault(\"_forge\", plugin) is not plugin:\n        return\n"
        }
        _ => "",
    };
    let plugin = if once.is_empty() { "" } else { "plugin: object, " };
    format!(
        "def {hook}({plugin}{manager}: object) -> None:\n    \
         \"\"\"Fail the run if a test locked by `cargo forge` was tampered with.\"\"\"\n    \
         import pathlib\n    import runpy\n\n{once}    \
         here = pathlib.Path(__file__).parent\n    \
         shim = runpy.run_path(str(here / \"{shim}\"))\n    \
         shim[\"attach\"]({manager}, here)\n"
    )
}

pub fn loader_digests(project: &str) -> Result<Vec<Digest>> {
    let text = HOOKS.map(|hook| loader(project, hook)).concat();
    Ok(top_level("conftest.py", &text)?.iter().map(|function| function.digest).collect())
}

/// The conftest's statements, and which of them is a loader that nothing later replaces.
fn statements(tree: &Tree, project: &str) -> Result<(Vec<TopLevel>, Option<usize>)> {
    let file = conftest(project);
    let text = tree.text(&file)?.unwrap_or_default();
    let (statements, digests) = (top_level(&file, &text)?, loader_digests(project)?);
    let at = statements.iter().rposition(|statement| digests.contains(&statement.digest));
    let at = at.filter(|at| statements[at + 1..].iter().all(|later| later.name != statements[*at].name));
    Ok((statements, at))
}

pub fn is_loaded(tree: &Tree, project: &str) -> Result<bool> {
    let is_mentioned = tree.text(&conftest(project))?.is_some_and(|text| text.contains(SHIM_FILE));
    Ok(is_mentioned && statements(tree, project)?.1.is_some())
}

pub fn parts(tree: &Tree, project: &str) -> Result<Vec<Part>> {
    let mut parts =
        vec![adapter_part(tree, crate::seal::digest_file, SHIM_DIR, "*.py", &[(SHIM_FILE.into(), shim_text())])?];
    if is_loaded(tree, project)? {
        parts.push(Part::fact(PartKind::Adapter, &conftest(project), "loader", format!("loads {}", shim_path())));
    }
    Ok(parts)
}

pub fn wire(tree: &Tree, project: &str) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    // A formatter may have been over it.
    if tree
        .text(&shim_path())
        .ok()
        .flatten()
        .is_none_or(|text| !crate::seal::is_same_code(SHIM_FILE, &text, &shim_text()))
    {
        edits.push(Edit::write(shim_path(), shim_text()));
    }
    let (statements, loader_at) = statements(tree, project)?;
    if loader_at.is_some() {
        return Ok(edits);
    }
    let file = conftest(project);
    let is_free = |(hook, _): &(&str, &str)| statements.iter().all(|statement| statement.name != *hook);
    let hook = HOOKS.into_iter().find(is_free).ok_or_else(|| {
        Error::new(format!("{file} already defines every hook that could load the adapter"))
            .remedy("move `pytest_addhooks` into a plugin module, then run `cargo forge init` again")
    })?;
    let mut content = tree.bytes(&file)?.map_or_else(|| HEADER.as_bytes().to_vec(), |bytes| bytes.to_vec());
    let gap = match content.last() {
        None => "",
        Some(b'\n') => "\n\n",
        Some(_) => "\n\n\n",
    };
    let newline = if content.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
    content.extend(format!("{gap}{}", loader(project, hook)).replace('\n', newline).bytes());
    edits.push(Edit::write(file, content));
    Ok(edits)
}

/// Works on lines of bytes, so that the file keeps its encoding and line endings.
pub fn unwire(tree: &Tree, project: &str) -> Result<Vec<Edit>> {
    let file = conftest(project);
    let (Some(bytes), Some(text)) = (tree.bytes(&file)?, tree.text(&file)?) else { return Ok(Vec::new()) };
    let is_loader = |statement: &TopLevel| {
        HOOKS.iter().any(|(hook, _)| *hook == statement.name) && text[statement.span.clone()].contains(SHIM_FILE)
    };
    let line_of = |offset: usize| text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    let mut lines: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
    let loaders: Vec<TopLevel> = top_level(&file, &text)?.into_iter().filter(is_loader).collect();
    for loader in loaders.iter().rev() {
        let (first, last) = (line_of(loader.span.start), line_of(loader.span.end - 1));
        let gap = lines[..first].iter().rev().take(2).take_while(|line| line.trim_ascii().is_empty()).count();
        lines.drain(first - gap..=last);
    }
    let rest = lines.concat();
    Ok(match rest.trim_ascii() == HEADER.trim().as_bytes() {
        true => vec![Edit::remove(file)],
        false => loaders.first().map(|_| Edit::write(file, rest)).into_iter().collect(),
    })
}
