//! Where a new test file goes, and how it is written.

use super::project::Project;
use crate::error::{Error, Result};
use crate::paths;
use crate::seal::javascript::{Runner, json};
use crate::stack::TestWish;
use crate::tree::Tree;

const OWN_FOLDER: &str = "adversarial";

/// Follows the example of the project's own test files, so that its config picks the new one up.
pub fn test_path(tree: &Tree, project: &Project, wish: &TestWish<'_>) -> Result<String> {
    let mut files = project.spec_files(tree)?;
    files.sort_by_key(|file| {
        (
            !paths::file_name(file).contains("test") && !paths::file_name(file).contains("spec"),
            file.matches('/').count(),
        )
    });
    let usual = ["tests", "test", "src"].map(|dir| paths::join(&project.dir, dir));
    let homes = files
        .iter()
        .map(|file| paths::parent(file))
        .map(|dir| if paths::file_name(dir) == OWN_FOLDER { paths::parent(dir) } else { dir })
        .chain(usual.iter().map(String::as_str));
    let folders: Vec<String> = match wish.dir {
        Some(dir) => vec![dir.to_owned()],
        None => homes.take(50).flat_map(|dir| [paths::join(dir, OWN_FOLDER), dir.to_owned()]).collect(),
    };
    let extension = files.first().map_or("js", |file| paths::extension(file));
    for folder in &folders {
        for suffix in [".test", ".spec", "-test", "_test", ""] {
            let path = paths::join(folder, &format!("adversarial_r{}_{}{suffix}.{extension}", wish.round, wish.slug));
            if project.invocation_for(tree, &path)?.is_some() {
                return Ok(path);
            }
        }
    }
    Err(Error::new(format!("{} would not run a new test file in {}", project.runner.name(), folders[0]))
        .remedy("pass `--test-dir` with a folder that the runner's config covers"))
}

pub fn test_guide(tree: &Tree, project: &Project) -> Result<String> {
    let sample = project.spec_files(tree)?.first().map(|file| tree.text(file)).transpose()?.flatten();
    let is_module = match sample {
        Some(text) => text.lines().any(|line| line.starts_with("import ")),
        None => json::read(tree, &paths::join(&project.dir, "package.json"))?["type"] == "module",
    };
    let load = |names: &str, from: &str| match is_module || project.runner == Runner::Vitest {
        true => format!("import {names} from '{from}';\n"),
        false => format!("const {names} = require('{from}');\n"),
    };
    let (expect, assert) =
        ("expect(fields('a,')).toEqual(['a', '']);", "assert.deepStrictEqual(fields('a,'), ['a', '']);");
    let (imports, check) = match project.runner {
        Runner::Jest => (String::new(), expect),
        Runner::Vitest => (load("{ expect, it }", "vitest"), expect),
        Runner::Mocha => (load("assert", "node:assert"), assert),
        Runner::NodeTest => (load("assert", "node:assert") + &load("{ it }", "node:test"), assert),
    };
    Ok(format!(
        "Write a test file for {}. Import the code under test by its path from the test file, and use no package that \
         the project lacks. Give each test a fixed title of its own. Do not skip, mock the code under test, use \
         snapshots, or add hooks outside a `describe`.\n\n```js\n{imports}{}\n\
         it('keeps an empty last field', () => {{\n  {check}\n}});\n```\n",
        project.runner.name(),
        load("{ fields }", "../../src/fields.js"),
    ))
}
