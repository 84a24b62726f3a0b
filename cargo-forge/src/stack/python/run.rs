//! Starts a runner with this binary's own copy of the shim, and reads what came of it.

use super::evidence::Judge;
use super::shim::Shim;
use crate::error::{Context, Error, Result};
use crate::process::{Ending, Finished};
use crate::seal::python::Python;
use crate::stack::observation::{Event, Observation, Observations};
use crate::stack::{Collection, Run, Session, Suite};
use crate::{bundle, files, paths};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::process::Command;

pub struct Launcher<'a> {
    pub session: &'a Session<'a>,
    pub shim: Shim,
    pub python: Python,
    /// Gives the runner's command, and may add to the plan.
    pub command: fn(&Session<'_>, &mut Value) -> Result<Command>,
}

impl Launcher<'_> {
    pub fn locked_tests(&self) -> Result<Run> {
        let session = self.session;
        let finished = match session.shell_command {
            Some(script) => {
                let mut command = session.shell(script);
                command.env("PYTHONPATH", self.search_path()?);
                session.execute(command)?
            }
            None => {
                let files: BTreeSet<&String> = session.tests.iter().map(|test| &test.file).collect();
                self.execute(json!({ "task": "verify", "files": files }))?
            }
        };
        let seen = self.observations(&finished)?;
        if let Some(script) = session.shell_command.filter(|_| ran_without_shim(&seen, &finished)) {
            return Err(Error::new(format!("`{script}` ran tests in a way that {}'s adapter cannot see", self.shim.0))
                .remedy("leave out --cmd, or name a command that finds all tests and runs them in one process"));
        }
        // faulthandler prints only while a test is running.
        let has_a_stack = ["Timeout (", "Fatal Python error"].iter().any(|start| finished.stderr.contains(start));
        let judge = Judge { tree: session.tree, python: &self.python, tests: session.tests };
        let is_whole = session.shell_command.is_none() || judge.picks_no_subset(&seen);
        Ok(Run {
            died_in_a_test: has_a_stack && !seen.has(Event::Exit),
            receipts: judge.receipts(&seen, is_whole)?,
            broken: self.broken(&seen, &finished),
            ending: finished.ending,
            log: finished.log(),
        })
    }

    pub fn whole_suite(&self) -> Result<Suite> {
        let finished = self.execute(json!({ "task": "suite" }))?;
        let seen = self.observations(&finished)?;
        let names = |event: Event| seen.of(event).map(|seen| format!("{}{}", seen.test, seen.case));
        let failed: BTreeSet<String> = names(Event::Failed).collect();
        let interference = seen.of(Event::Interference).next().map(|seen| seen.detail.clone());
        let interference = interference.or_else(|| Some(seen.hidden_failure(&[])?.detail));
        let unfinished = || (!seen.has(Event::Exit)).then(|| "it ended before its last test".to_owned());
        Ok(Suite {
            passed: names(Event::Passed).filter(|name| !failed.contains(name)).collect(),
            failed,
            broken: interference.or_else(|| self.broken(&seen, &finished)).or_else(unfinished),
            log: finished.log(),
        })
    }

    /// The tests of `files`, or of the whole project, that are not among the session's.
    pub fn collect(&self, files: Option<&[String]>) -> Result<Collection> {
        let plan = files.map_or(json!({ "task": "collect" }), |files| json!({ "task": "collect", "files": files }));
        let finished = self.execute(plan)?;
        let seen = self.observations(&finished)?;
        let origin = |it: &Observation| {
            let place = it.source.as_deref().unwrap_or("outside the repository");
            format!("`{}` is imported from {place}", it.function)
        };
        let is_the_loader = |it: &&Observation| it.function == "conftest";
        let imports = seen.of(Event::Imported).filter(|it| !is_the_loader(it)).map(origin);
        Ok(Collection {
            tests: seen.of(Event::Unknown).map(|seen| seen.test.clone()).collect(),
            facts: imports.chain(seen.of(Event::Trouble).map(|it| format!("{} does not load", it.file))).collect(),
            broken: seen.of(Event::Trouble).next().map(|it| it.detail.clone()).or_else(|| broken(&seen, &finished)),
            log: finished.log(),
        })
    }

    /// Django may give up before it comes to any test, as when its checks fail.
    fn broken(&self, seen: &Observations, finished: &Finished) -> Option<String> {
        let is_unstarted = self.python.is_unittest && !seen.has(Event::Collected) && !finished.succeeded();
        broken(seen, finished).or_else(|| is_unstarted.then(|| format!("it {} before its first test", finished.ending)))
    }

    fn execute(&self, mut plan: Value) -> Result<Finished> {
        let (session, scratch) = (self.session, self.session.scratch_dir());
        let mut command = (self.command)(session, &mut plan)?;
        files::write(&scratch.join("shim").join(self.shim.file_name()), self.shim.text().as_bytes())?;
        let imports = bundle::file("adapters/python/forge_imports.py");
        files::write(&scratch.join("shim/forge_imports.py"), imports.as_bytes())?;
        plan["root"] = json!(session.tree.root().to_string_lossy());
        plan["cache"] = json!(session.cache_dir.join("bytecode").to_string_lossy());
        plan["receipts"] = json!(session.receipts_dir().to_string_lossy());
        plan["tests"] = json!(session.tests);
        files::write(&scratch.join("plan.json"), plan.to_string().as_bytes())?;
        command.env("FORGE_PYTHON_PLAN", scratch.join("plan.json")).env("PYTHONPATH", self.search_path()?);
        session.execute(command)
    }

    /// The shim's folder, then the user's own.
    fn search_path(&self) -> Result<OsString> {
        let session = self.session;
        let inherited = session.variable("PYTHONPATH").filter(|path| !path.is_empty());
        let own = ["src", ""].map(|dir| session.tree.root().join(paths::join(session.project, dir)));
        let folders = std::iter::once(session.scratch_dir().join("shim"))
            .chain(own.into_iter().filter(|_| session.prefers_the_tree))
            .chain(inherited.iter().flat_map(env::split_paths));
        env::join_paths(folders).cannot(|| "set PYTHONPATH".into()).map_err(|error| {
            error.remedy("keep the project and TMPDIR in folders whose names have no separator of search paths")
        })
    }

    fn observations(&self, finished: &Finished) -> Result<Observations> {
        let (seen, name) = (Observations::read(&self.session.receipts_dir())?, self.shim.0);
        let is_missing =
            finished.ending == Ending::Exited(127) || finished.stderr.trim_end().ends_with("No module named pytest");
        if seen.0.is_empty() && is_missing {
            return Err(Error::new(format!("{name} did not start: {}", finished.stderr.trim()))
                .remedy(format!("install it, or set `command` under [runner.{name}] in .forge/config.toml")));
        }
        Ok(seen)
    }
}

/// Whether tests were run by another runner than the one whose shim is there.
fn ran_without_shim(seen: &Observations, finished: &Finished) -> bool {
    let is_a_count = |line: &str| line.starts_with("Ran ") && !line.starts_with("Ran 0 ") && line.contains(" in ");
    let is_watched = seen.has(Event::Collected) || seen.0.iter().any(|seen| seen.outcome().is_some());
    !is_watched && (seen.of(Event::Start).any(|it| it.program == "pytest") || finished.log().lines().any(is_a_count))
}

/// In a run that claims success, a missing receipt is tampering.
fn broken(seen: &Observations, finished: &Finished) -> Option<String> {
    let trouble = seen.of(Event::Trouble).next().map(|seen| seen.detail.clone());
    let reason = trouble.or_else(|| (!seen.has(Event::Exit)).then(|| format!("it {}", finished.ending)));
    reason.filter(|_| !finished.succeeded())
}
