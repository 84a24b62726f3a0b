//! `cargo test` and nextest. A project is a package.
//!
//! Under the plain command, the vendored macros check the seals while the tests compile. `verify` takes its evidence
//! from the test harness's report, and from the receipts that `#[adversarial]` tests write themselves.

mod build;
mod collect;
mod configs;
mod evidence;
mod hide;
mod libtest;
mod run;
mod rustflags;
mod settings;
mod suite;
mod vendor;
mod wire;

use super::{Authoring, Collection, Run, Runner, Session, Setup, Stack, Suite, TestWish, Version};
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::paths;
use crate::seal::rust::Rust;
use crate::seal::rust::package::{MANIFEST, Package};
use crate::seal::{Language, Part};
use crate::tree::Tree;
use forge_lock::rust::{GUARD_FILE, STACK};
use std::sync::Arc;

pub(super) const STACKS: &[&dyn Stack] = &[&Cargo];

/// The `rust-version` of the vendored crates.
const OLDEST_RUST: &str = "1.89";

struct Cargo;

impl Setup for Cargo {
    fn name(&self) -> &'static str {
        STACK
    }

    fn detect(&self, tree: &Tree, files: &[String]) -> Result<Vec<String>> {
        let mut projects = Vec::new();
        for dir in files.iter().filter(|file| paths::file_name(file) == MANIFEST).map(|file| paths::parent(file)) {
            if !is_fixture(tree, dir) && has_tests(tree, &*Package::load(tree, dir)?)? {
                projects.push(dir.to_owned());
            }
        }
        Ok(projects)
    }

    fn could_start(&self, tree: &Tree, files: &[String]) -> bool {
        let is_a_library =
            |package: &Package| package.manifest["package"].is_object() && package.library(tree).is_some();
        files.iter().any(|file| file == MANIFEST) && Package::load(tree, "").is_ok_and(|package| is_a_library(&package))
    }

    fn claims(&self, tree: &Tree, project: &str, file: &str) -> Result<bool> {
        let mut folders = paths::ancestors(paths::parent(file));
        Ok(file.ends_with(".rs")
            && file != paths::join(project, GUARD_FILE)
            && folders.find(|dir| tree.is_file(&paths::join(dir, MANIFEST))) == Some(project))
    }

    fn doctests(&self, tree: &Tree, project: &str, file: &str) -> Vec<usize> {
        let is_run = self.claims(tree, project, file).unwrap_or(false)
            && paths::below(&paths::join(project, "src"), file).is_some()
            && Package::load(tree, project)
                .is_ok_and(|it| it.library(tree).is_some() && it.manifest["lib"]["doctest"] != false);
        let text = is_run.then(|| tree.glance(file)).flatten().unwrap_or_default();
        let fences = text.lines().enumerate().filter_map(|(at, line)| {
            let line = line.trim_start();
            Some((at + 1, line.strip_prefix("///").or(line.strip_prefix("//!"))?.trim().strip_prefix("```")?))
        });
        let is_rust = |word: &str| {
            matches!(word.trim(), "" | "rust" | "no_run" | "should_panic" | "compile_fail") || word.contains("edition")
        };
        fences.step_by(2).filter(|(_, words)| words.split(',').all(is_rust)).map(|(line, _)| line).collect()
    }

    fn language(&self, _tree: &Tree, project: &str) -> Result<Box<dyn Language>> {
        Ok(Box::new(Rust { project: project.to_owned() }))
    }

    fn settings(&self, tree: &Tree, project: &str) -> Result<Vec<Arc<Part>>> {
        Ok(settings::parts(tree, &*Package::load(tree, project)?)?.into_iter().map(Arc::new).collect())
    }

    fn wire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        Ok([vendor::edits(tree)?, wire::wire(tree, &*Package::load(tree, project)?)?].concat())
    }

    fn unwire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        wire::unwire(tree, &*Package::load(tree, project)?)
    }

    fn is_wired(&self, tree: &Tree, project: &str, _file: &str) -> Result<bool> {
        let has_runtime = Package::load(tree, project)?.dependencies.contains_key(vendor::RUNTIME_CRATE);
        Ok(has_runtime && tree.is_file(&paths::join(project, GUARD_FILE)))
    }
}

impl Runner for Cargo {
    fn run(&self, session: &Session<'_>) -> Result<Run> {
        run::locked_tests(session)
    }

    fn run_suite(&self, session: &Session<'_>) -> Result<Suite> {
        suite::run(session)
    }

    fn collect(&self, session: &Session<'_>) -> Result<Collection> {
        collect::targets(session)
    }

    fn uncovered(&self, session: &Session<'_>, files: Option<&[String]>) -> Result<Collection> {
        files.map_or_else(|| collect::uncovered(session), |_| Ok(Collection::default()))
    }

    fn versions(&self, session: &Session<'_>) -> Result<Vec<Version>> {
        let mut command = build::cargo(session);
        command.arg("--version");
        let remedy = "repair the Rust toolchain, or set `command` under [runner.cargo] in .forge/config.toml";
        Ok(vec![Version::printed("cargo", OLDEST_RUST, &session.prepare(command)?, remedy)?])
    }

    fn refresh_lock_file(&self, session: &Session<'_>) {
        let refresh = |flags: &[&str]| {
            let mut command = build::cargo(session);
            command.args(["tree", "--depth=0"]).args(flags);
            session.prepare(command).is_ok_and(|finished| finished.succeeded())
        };
        let _ = refresh(&["--offline"]) || refresh(&[]);
    }

    fn may_switch_off(&self, condition: &str, file: &str) -> bool {
        condition.contains("cfg") && matches!(paths::file_name(file), "build.rs" | MANIFEST)
    }
}

impl Authoring for Cargo {
    fn test_path(&self, _tree: &Tree, project: &str, wish: &TestWish<'_>) -> Result<String> {
        let dir = wish.dir.map_or_else(|| paths::join(project, "tests"), str::to_owned);
        if paths::below(project, &dir).is_none() {
            return Err(Error::new(format!("{dir} is outside the package in {project}"))
                .remedy("choose a folder of that package"));
        }
        Ok(paths::join(&dir, &format!("adversarial_{}.rs", wish.slug)))
    }

    fn test_guide(&self, tree: &Tree, project: &str) -> Result<String> {
        let package = Package::load(tree, project)?;
        let reach = match package.library(tree) {
            Some(library) => format!("It sees the public items of the crate `{}`.", library.name),
            None => format!("Run the program at `env!(\"CARGO_BIN_EXE_{}\")`; there is no library.", package.name()),
        };
        let prelude = if package.is_2015() { "extern crate forge_runtime;\nextern crate example;\n\n" } else { "" };
        Ok(format!(
            "Write a Rust integration test file. {reach} Use no crate that Cargo.toml does not list. Mark each test \
             `#[adversarial]` in place of `#[test]`, and do not use `#[ignore]` or `#[cfg]`.\n\n\
             ```rust\n{prelude}use forge_runtime::adversarial;\n\n#[adversarial]\n\
             fn fields_keeps_an_empty_last_field() {{\n    assert_eq!(example::fields(\"a,\").len(), 2);\n}}\n```\n"
        ))
    }

    fn test_command(&self, session: &Session<'_>, file: Option<&str>) -> Result<String> {
        let target = file.map(|file| format!("--test={}", paths::file_name(file).trim_end_matches(".rs")));
        Ok(session.command_line(&build::cargo_test(session, &[target.unwrap_or_else(|| "--no-fail-fast".into())])))
    }

    fn adopt(&self, tree: &Tree, project: &str, file: &str) -> Result<Vec<Edit>> {
        wire::adopt(tree, &*Package::load(tree, project)?, file)
    }

    fn hide_tests(&self, tree: &Tree, project: &str, file: &str) -> Result<Option<Edit>> {
        match self.claims(tree, project, file)? {
            true => hide::without_tests(tree, &*Package::load(tree, project)?, file),
            false => Ok(None),
        }
    }
}

/// Whether the manifest in `dir` is someone else's crate, or material for another package's tests.
fn is_fixture(tree: &Tree, dir: &str) -> bool {
    let is_material = |folder: &str| matches!(paths::file_name(folder), "tests" | "testdata" | "fixtures");
    let is_member = || {
        Package::load(tree, dir)
            .is_ok_and(|package| package.workspace.0 != dir && settings::is_listed(&package, "members"))
    };
    tree.is_file(&paths::join(dir, ".cargo-checksum.json")) || (paths::ancestors(dir).any(is_material) && !is_member())
}

fn has_tests(tree: &Tree, package: &Package) -> Result<bool> {
    if !package.manifest["package"].is_object() {
        return Ok(false);
    }
    let has_binary = package.targets(tree, "bin")?.iter().any(|target| target.runs);
    Ok(package.library(tree).is_some_and(|library| library.runs)
        || has_binary
        || !package.targets(tree, "test")?.is_empty())
}
