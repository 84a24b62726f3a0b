//! Checks that a project's suite and gates give the same results in a copy as in the user's tree.

use super::Copy;
use crate::audit::gates::{self, Gate};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::files;
use crate::locks::Project;
use crate::locks::verify::RunContext;
use crate::report::{Progress, count, some_of, tail};
use crate::stack::{Confinement, LockedTest, Overlay, Session, Suite, Variables};
use crate::tree::Tree;
use std::path::Path;

pub enum Comparison {
    Same,
    /// These tests pass in the copy too, but not in the sandbox. The others do.
    SomeNeedMoreThanTheSandbox(Vec<String>),
    /// More tests fail in the copy. Copying more of the ignored files might fix that.
    Worse(Error),
}

/// `suite` is the result of `project` in `copy`. The suite runs in the user's tree only if that result is in doubt.
pub fn with_origin(
    copy: &Copy,
    context: &RunContext<'_>,
    project: &Project,
    suite: &Suite,
    progress: &Progress,
) -> Result<Comparison> {
    if suite.broken.is_none() && suite.failed.is_empty() && copy.origin.left_out().next().is_none() {
        return Ok(Comparison::Same);
    }
    progress.update(&format!("running the suite of {project} in your tree, to compare"));
    let unconfined = Confinement { sandbox: None, memory_bytes: None, ..context.confinement.clone() };
    let open = RunContext { confinement: unconfined, ..context.clone() };
    let theirs = in_origin(copy, &open, project, &[], |session| project.stack.run_suite(session))?;
    let Some(confined) = Regressions::of(suite, &theirs) else { return Ok(Comparison::Same) };

    progress.update(&format!("running the suite of {project} in the copy again, outside the sandbox"));
    let tree = Tree::open(&copy.root);
    let again = project.stack.run_suite(&open.session(&tree, project, &[])?)?;
    Ok(match Regressions::of(&again, &theirs) {
        Some(regressions) => Comparison::Worse(regressions.copy_error(copy, project)),
        // The failure was flaky.
        None if context.confinement.sandbox.is_none() && suite.broken.is_none() => Comparison::Same,
        None if suite.broken.is_none() && !suite.passed.is_empty() => {
            Comparison::SomeNeedMoreThanTheSandbox(confined.tests)
        }
        None => return Err(confined.sandbox_error(project)),
    })
}

/// A gate that always fails in the copy could not detect a regression. `ours` has the results from the copy.
pub fn gates_with_origin(
    copy: &Copy,
    context: &RunContext<'_>,
    config: &Config,
    ours: &[Gate],
    progress: &Progress,
) -> Result<Option<Error>> {
    for gate in ours.iter().filter(|gate| !gate.passed) {
        progress.update(&format!("running the gate `{}` in your tree, to compare", gate.name));
        let (mut only, scratch) = (config.clone(), files::scratch_dir("compare")?);
        only.audit.gates.retain(|name, _| *name == gate.name);
        let confinement = at_home(copy, &context.confinement, scratch.path());
        if gates::run(&copy.origin.root, &only, &confinement, &Variables::new())?.iter().all(|it| it.passed) {
            let title = format!("the gate `{}` passed in your tree, and not in a copy of it", gate.name);
            let lacking = some_of(&Vec::from_iter(copy.origin.left_out().cloned()), 10).replace('\n', ", ");
            let lacking = if lacking.is_empty() { lacking } else { format!(" (copies lack {lacking})") };
            return Ok(Some(Error::new(format!("{title}\n{}", tail(&gate.log, 15))).remedy(format!(
                "name the ignored files that it needs under `include` in the [harden] table of .forge/config.toml{lacking}, \
                 make it pass after `cargo forge init`, or take it out of [audit.gates]"
            ))));
        }
    }
    Ok(None)
}

/// Starts `run` on `project` in the user's tree, outside the sandbox and with the limits of `context`.
pub fn in_origin<T>(
    copy: &Copy,
    context: &RunContext<'_>,
    project: &Project,
    tests: &[LockedTest],
    run: impl FnOnce(&Session<'_>) -> Result<T>,
) -> Result<T> {
    let (tree, scratch) = (Tree::open(&copy.origin.root), files::scratch_dir("compare")?);
    let confinement = at_home(copy, &context.confinement, scratch.path());
    let context = RunContext { confinement, variables: Variables::new(), ..context.clone() };
    let mut session = context.session(&tree, project, tests)?;
    // The user's tree need not be wired up yet.
    session.adapters_root = &copy.root;
    run(&session)
}

/// With bubblewrap, what a run writes into the user's tree goes to `scratch`.
fn at_home(copy: &Copy, confinement: &Confinement, scratch: &Path) -> Confinement {
    Confinement { sandbox: None, overlay: Overlay::over(&copy.origin.root, scratch), ..confinement.clone() }
}

/// The ways in which one run of a suite is worse than another.
struct Regressions {
    tests: Vec<String>,
    evidence: String,
}

impl Regressions {
    fn of(ours: &Suite, theirs: &Suite) -> Option<Self> {
        // A name may hold a path or a random value, so one that is missing counts only if fewer tests ran.
        let ran_fewer = ours.passed.len() + ours.failed.len() < theirs.passed.len() + theirs.failed.len();
        let is_lost = |test: &&String| !ours.passed.contains(*test) && (ran_fewer || ours.failed.contains(*test));
        let tests: Vec<String> = theirs.passed.iter().filter(is_lost).cloned().collect();
        let broken = ours.broken.as_ref().filter(|_| theirs.broken.is_none());
        let evidence = [some_of(&tests, 5), tail(broken.map_or("", String::as_str), 15), tail(&ours.log, 15)];
        let evidence = evidence.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
        (broken.is_some() || !tests.is_empty()).then_some(Self { tests, evidence })
    }

    fn describe(&self, project: &Project, place: &str) -> String {
        let what = match self.tests.len() {
            0 => format!("the suite of {project} runs in your tree, and not {place}"),
            number => format!("{} of {project} passed in your tree, and not {place}", count(number, "test")),
        };
        format!("{what}\n{}", self.evidence)
    }

    fn copy_error(&self, copy: &Copy, project: &Project) -> Error {
        let left_out: Vec<String> = copy.origin.left_out().cloned().collect();
        let leave_out = format!("leave those tests out with `args` under [runner.{}]", project.stack.name());
        let remedy = match left_out.is_empty() {
            true => format!(
                "they depend on the tree's own path or on a build cache; name what they need under `include` in the [harden] table of .forge/config.toml, or {leave_out}"
            ),
            false => format!(
                "copies lack ignored files that may hold secrets: {}. Name those that tests and lanes may read under `include` in the [harden] table of .forge/config.toml, or {leave_out}",
                some_of(&left_out, 10).replace('\n', ", ")
            ),
        };
        Error::new(self.describe(project, "in a copy of it")).remedy(remedy)
    }

    fn sandbox_error(&self, project: &Project) -> Error {
        Error::new(self.describe(project, "in the sandbox, which has no network, no local server and a memory limit"))
            .remedy("if generated tests may reach what the suite does, set `sandbox = false` in the [harden] table of .forge/config.toml; or raise `test-memory-limit`")
    }
}
