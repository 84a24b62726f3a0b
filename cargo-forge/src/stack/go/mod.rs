//! `go test`. A project is a module.
//!
//! Nothing is loaded into the user's test programs. A guard package checks the seals under the plain command, and
//! `verify` takes its evidence from the runner's own output.

mod batch;
mod clashes;
mod command;
mod events;
mod evidence;
mod hazards;
mod run;
mod settings;

use super::{
    Authoring, Collection, LockedTest, Outcome, PlainRun, Renamed, Run, Runner, Session, Setup, Stack, Suite, TestWish,
    Version,
};
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::seal::go::module::{Module, is_passed_over};
use crate::seal::go::{self, Go};
use crate::seal::{Language, Part};
use crate::tree::Tree;
use crate::{bundle, paths};
use std::path::Path;
use std::sync::Arc;

pub(super) const STACKS: &[&dyn Stack] = &[&GoTest];

/// The guard's folder in a module. `./...` would not look under `.forge/`.
const GUARD_DIR: &str = "forgeguard";
const GUARD_FILE: &str = "guard_test.go";

struct GoTest;

fn guard_path(project: &str) -> String {
    paths::join(project, &format!("{GUARD_DIR}/{GUARD_FILE}"))
}

fn guard_text() -> String {
    bundle::file(&format!("adapters/go/{GUARD_FILE}"))
}

impl Setup for GoTest {
    fn name(&self) -> &'static str {
        "go"
    }

    fn detect(&self, _tree: &Tree, files: &[String]) -> Result<Vec<String>> {
        let manifests = files.iter().filter(|file| paths::file_name(file) == "go.mod" && !is_passed_over(file));
        let mut modules: Vec<&str> = manifests.map(|file| paths::parent(file)).collect();
        modules.sort_unstable();
        let owner = |dir: &str| paths::ancestors(dir).find_map(|dir| modules.binary_search(&dir).ok());
        let tests = files.iter().filter(|file| go::is_test_file(file) && !is_passed_over(file));
        let mut tested = vec![false; modules.len()];
        tests.filter_map(|file| owner(paths::parent(file))).for_each(|module| tested[module] = true);
        // A module within another that has no tests is a tool or a helper, and needs no guard.
        let is_project =
            |(dir, tested): &(&&str, bool)| *tested || dir.is_empty() || owner(paths::parent(dir)).is_none();
        Ok(modules.iter().zip(tested).filter(is_project).map(|(dir, _)| (*dir).to_owned()).collect())
    }

    fn claims(&self, tree: &Tree, project: &str, file: &str) -> Result<bool> {
        let dir = paths::parent(file);
        let may_hold_tests = go::is_test_file(file) && paths::below(project, dir).is_some_and(|rest| rest != GUARD_DIR);
        Ok(may_hold_tests && Module::load(tree, project)?.runs(tree, dir))
    }

    fn language(&self, _tree: &Tree, project: &str) -> Result<Box<dyn Language>> {
        Ok(Box::new(Go { project: project.to_owned() }))
    }

    fn settings(&self, tree: &Tree, project: &str) -> Result<Vec<Arc<Part>>> {
        Ok(settings::parts(tree, project)?.into_iter().map(Arc::new).collect())
    }

    fn wire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        let path = guard_path(project);
        let dir = paths::parent(&path);
        let existing = tree.text(&path)?;
        if existing.is_none() && (tree.is_file(dir) || !tree.list(dir, "*.go")?.is_empty()) {
            return Err(Error::new(format!("{dir} is in the way of the guard package that `go test ./...` needs"))
                .remedy("rename it, then run `cargo forge init` again"));
        }
        // A licence header or other line endings are the user's, and stay.
        let is_current = existing.is_some_and(|text| crate::seal::is_same_code(&path, &text, &guard_text()));
        Ok(if is_current { Vec::new() } else { vec![Edit::write(path, guard_text())] })
    }

    fn unwire(&self, _tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        Ok(vec![Edit::remove(guard_path(project))])
    }

    fn is_wired(&self, tree: &Tree, project: &str, _file: &str) -> Result<bool> {
        Ok(tree.is_file(&guard_path(project)))
    }
}

impl Runner for GoTest {
    fn run(&self, session: &Session<'_>) -> Result<Run> {
        run::locked_tests(session)
    }

    fn run_suite(&self, session: &Session<'_>) -> Result<Suite> {
        run::whole_suite(session)
    }

    fn collect(&self, session: &Session<'_>) -> Result<Collection> {
        command::Runner::new(session)?.test_files()
    }

    fn uncovered(&self, session: &Session<'_>, files: Option<&[String]>) -> Result<Collection> {
        let mut all = session.tree.without_ignored().list(session.project, "**/*_test.go")?.to_vec();
        all.retain(|file| self.claims(session.tree, session.project, file).unwrap_or(false));
        Ok(Collection {
            tests: run::uncovered(session, files.unwrap_or(&all))?.into_iter().collect(),
            ..Collection::default()
        })
    }

    fn versions(&self, session: &Session<'_>) -> Result<Vec<Version>> {
        Ok(vec![command::Runner::new(session)?.version()?])
    }

    fn is_quick_to_ask(&self) -> bool {
        true
    }

    fn args_to_reorder(&self) -> Option<String> {
        Some("-shuffle=2".to_owned())
    }

    fn process_of<'a>(&self, file: &'a str) -> &'a str {
        crate::paths::parent(file)
    }

    fn adapter_data(&self, tree: &Tree, project: &str, tests: &[LockedTest]) -> Result<serde_json::Value> {
        let reruns: Vec<Vec<String>> =
            hazards::reruns(tree, project, tests)?.iter().map(batch::Batch::command).collect();
        Ok(serde_json::json!({ "reruns": reruns }))
    }

    /// Under the plain command there are receipts only for what the guard ran again, and only tampering is reported.
    fn plain_run(&self, tree: &Tree, project: &str, tests: &[LockedTest], folder: &Path) -> Result<PlainRun> {
        let mut receipts = hazards::rerun_receipts(tree, project, tests, folder)?;
        receipts.retain(|receipt| receipt.outcome == Outcome::Subverted);
        Ok(PlainRun { receipts, is_whole: false })
    }
}

impl Authoring for GoTest {
    fn test_path(&self, tree: &Tree, project: &str, wish: &TestWish<'_>) -> Result<String> {
        let own = paths::join(project, "adversarial");
        let dir = wish.dir.or(wish.subject.map(paths::parent)).unwrap_or(&own);
        if !Module::load(tree, project)?.runs(tree, dir) {
            return Err(Error::new(format!("`go test ./...` does not reach {dir}")).remedy(
                "choose a folder of the module that is not testdata or vendor, and does not start with . or _",
            ));
        }
        // The round comes last, so that a slug such as `on_windows` is not taken for a build constraint.
        Ok(paths::join(dir, &format!("adversarial_{}_r{}_test.go", wish.slug, wish.round)))
    }

    fn test_guide(&self, tree: &Tree, project: &str) -> Result<String> {
        let module = &Module::load(tree, project)?.path;
        Ok(format!(
            "Write a Go test file that uses only the standard library and the module `{module}`. Put it in the folder \
             of the package under test, as `package NAME_test`, and import that package by its full path. Do not define \
             `TestMain` or `init`, skip, or add a build constraint. A test of a data race need only fail under `-race`.\n\n\
             ```go\npackage parse_test\n\nimport (\n\t\"testing\"\n\n\t\"{module}/parse\"\n)\n\n\
             func TestFieldsKeepsAnEmptyLastField(t *testing.T) {{\n\
             \tif got := len(parse.Fields(\"a,\")); got != 2 {{\n\
             \t\tt.Fatalf(\"got %d fields, want 2\", got)\n\t}}\n}}\n```\n"
        ))
    }

    fn test_command(&self, session: &Session<'_>, file: Option<&str>) -> Result<String> {
        let mut command = session.configured_command().unwrap_or_else(|| session.command("go"));
        let package = file.map(|file| batch::package_argument(session.project, paths::parent(file)));
        command.args(["test", "-count=1", package.as_deref().unwrap_or("./...")]).args(&session.runner.args);
        Ok(session.command_line(&command))
    }

    fn detector_args(&self, text: &str) -> &'static [&'static str] {
        let starts_a_goroutine = |line: &str| line.trim_start().starts_with("go ") || line.contains(".Go(");
        let is_concurrent =
            text.lines().any(starts_a_goroutine) || text.contains(".Parallel()") || text.contains("Race");
        if is_concurrent { &["-race"] } else { &[] }
    }

    fn rename_clashes(&self, tree: &Tree, file: &str, text: &str) -> Result<Renamed> {
        clashes::rename(tree, file, text)
    }
}
