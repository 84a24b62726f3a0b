//! What each test runner has to supply. `project` is always the repository path of a project's folder, as `detect` gave it.

use super::{Collection, LockedTest, PlainRun, Renamed, Run, Session, Suite, TestWish, Version};
use crate::error::Result;
use crate::files::Edit;
use crate::seal::{Language, Part};
use crate::tree::Tree;
use std::path::Path;
use std::sync::Arc;

pub trait Stack: Setup + Runner + Authoring + Sync {}

impl<T: Setup + Runner + Authoring + Sync> Stack for T {}

/// Finding a runner's projects, sealing their settings and wiring them up. It reads only through the tree, and starts no process.
pub trait Setup {
    /// Stored in locks and used in config, so it never changes.
    fn name(&self) -> &'static str;

    /// The folders of this runner's projects, given every file of the repository, sorted.
    fn detect(&self, tree: &Tree, files: &[String]) -> Result<Vec<String>>;

    /// Whether the root holds a project that has no tests yet, and that [`Setup::detect`] will find once it is wired up.
    fn could_start(&self, _tree: &Tree, _files: &[String]) -> bool {
        false
    }

    /// Whether `file` may hold tests that this project runs. It is asked of every file, so it should not parse.
    fn claims(&self, tree: &Tree, project: &str, file: &str) -> Result<bool>;

    /// Whether a run leaves `file` alone unless it has tests in that file, or below it.
    fn is_loaded_only_for_its_tests(&self, tree: &Tree, project: &str, file: &str) -> Result<bool> {
        self.claims(tree, project, file)
    }

    /// The lines on which `file` has examples that the plain command runs as tests.
    fn doctests(&self, _tree: &Tree, _project: &str, _file: &str) -> Vec<usize> {
        Vec::new()
    }

    /// The language of the tests, set up for this project.
    fn language(&self, tree: &Tree, project: &str) -> Result<Box<dyn Language>>;

    /// What all of the project's tests depend on: runner settings, which config wins, ambient code, the adapter.
    fn settings(&self, tree: &Tree, project: &str) -> Result<Vec<Arc<Part>>>;

    /// The files as they should be after `init`. Applying the result twice changes nothing more.
    fn wire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>>;

    /// A second way to wire up, for a project in which [`Setup::wire`] changes which tests are found.
    fn wire_fallback(&self, _tree: &Tree, _project: &str) -> Result<Option<Vec<Edit>>> {
        Ok(None)
    }

    /// Undoes [`Setup::wire`] outside `.forge/`.
    fn unwire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>>;

    /// Whether `init`, of any release, has wired up the project for the tests in `file`.
    fn is_wired(&self, tree: &Tree, project: &str, file: &str) -> Result<bool>;
}

/// Running tests, and reading the evidence.
pub trait Runner {
    /// Runs `session.tests` and gathers the evidence. A missing runner is an error; a failing build is a [`Run`].
    fn run(&self, session: &Session<'_>) -> Result<Run>;

    /// Runs all of the project's tests, locked or not, as its plain command would.
    fn run_suite(&self, session: &Session<'_>) -> Result<Suite>;

    /// What the plain command would find, wired up or not. No test runs.
    fn collect(&self, session: &Session<'_>) -> Result<Collection>;

    /// The tests that the runner collects from `files`, or from the whole project, and that `session.tests` leave out.
    fn uncovered(&self, session: &Session<'_>, files: Option<&[String]>) -> Result<Collection>;

    /// Those of the runner that [`Runner::run`] would use and of what it runs on, or why there is none.
    fn versions(&self, session: &Session<'_>) -> Result<Vec<Version>>;

    /// Whether [`Runner::versions`] costs so little that every run can ask.
    fn is_quick_to_ask(&self) -> bool {
        false
    }

    /// Lets the runner bring the project's lock file up to date, as it does before a run. No test runs.
    ///
    /// Errors are ignored, since the run that follows reports them.
    fn refresh_lock_file(&self, session: &Session<'_>) {
        let _ = self.versions(session);
    }

    /// Whether [`Runner::run`] cannot leave out the other tests of a file.
    fn runs_whole_files(&self) -> bool {
        false
    }

    /// What makes such a runner leave them out after all, at the cost of their evidence.
    fn args_to_isolate(&self, _test: &LockedTest) -> Option<String> {
        None
    }

    /// What changes the order of tests, for a runner that has no shim to reverse it.
    fn args_to_reorder(&self) -> Option<String> {
        None
    }

    /// What the test files that share a process with `file` have in common.
    fn process_of<'a>(&self, _file: &'a str) -> &'a str {
        ""
    }

    /// Whether a change to the implementation's `file` can keep a test with this sealed condition from running.
    fn may_switch_off(&self, _condition: &str, _file: &str) -> bool {
        true
    }

    /// Anything more that the shim needs in order to recognise `tests` in a run.
    fn adapter_data(&self, _tree: &Tree, _project: &str, _tests: &[LockedTest]) -> Result<serde_json::Value> {
        Ok(serde_json::Value::Null)
    }

    /// Reads what the shim wrote into `folder` while the plain command ran `tests`.
    fn plain_run(&self, _tree: &Tree, _project: &str, _tests: &[LockedTest], _folder: &Path) -> Result<PlainRun> {
        Ok(PlainRun::default())
    }
}

/// What lanes need in order to write new tests.
pub trait Authoring: Setup {
    /// Where a new adversarial test file belongs, so that the plain command runs it.
    fn test_path(&self, tree: &Tree, project: &str, wish: &TestWish<'_>) -> Result<String>;

    /// A few sentences and a small example that tell a model how to write a test file for this project.
    fn test_guide(&self, tree: &Tree, project: &str) -> Result<String>;

    /// The shell command that runs the test file `file`, or else the whole suite, from the project's folder in any copy.
    fn test_command(&self, session: &Session<'_>, file: Option<&str>) -> Result<String>;

    /// The interpreter or the build tool of the project's language, with no arguments.
    fn toolchain(&self, session: &Session<'_>) -> Result<std::process::Command> {
        Ok(session.command(self.name()))
    }

    /// Arguments under which the runner shows a fault that a test with this text may otherwise pass over.
    fn detector_args(&self, _text: &str) -> &'static [&'static str] {
        &[]
    }

    /// `text`, for the new test file `file`, with new names for what other files of its namespace declare already.
    fn rename_clashes(&self, _tree: &Tree, _file: &str, text: &str) -> Result<Renamed> {
        Ok(Renamed { text: text.to_owned(), names: Vec::new() })
    }

    /// What else must change for the plain command to run the new test file `file`, which is already in `tree`.
    fn adopt(&self, _tree: &Tree, _project: &str, _file: &str) -> Result<Vec<Edit>> {
        Ok(Vec::new())
    }

    /// How to take the tests out of `file`, for a Breaker that must not see them. The project must still build.
    fn hide_tests(&self, tree: &Tree, project: &str, file: &str) -> Result<Option<Edit>> {
        Ok(self.claims(tree, project, file)?.then(|| Edit::remove(file)))
    }
}
