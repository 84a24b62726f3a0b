//! Starting the go command.

use super::batch::{self, Batch};
use super::events::{State, Transcript};
use super::{GUARD_DIR, evidence, hazards};
use crate::error::{Error, Result};
use crate::paths;
use crate::process::{Ending, Finished};
use crate::seal::go::module::Module;
use crate::stack::{LockedTest, Outcome, Receipt, Run, Session, Suite};
use std::collections::{BTreeSet, HashSet};
use std::env;
use std::process::Command;
use std::sync::Arc;

/// Makes any `go test` under the user's own command verbose and uncached. Other go commands ignore these spellings.
const EVIDENCE_FLAGS: &str = "-test.v=test2json -test.count=1";

/// The go command for one session.
struct Runner<'a> {
    session: &'a Session<'a>,
    module: Arc<Module>,
}

pub fn locked_tests(session: &Session<'_>) -> Result<Run> {
    let runner = Runner::new(session)?;
    let receipts = hazards::subversions(session.tree, session.project, session.tests)?;
    let mut run = Run { receipts, broken: None, ending: Ending::Exited(0), log: String::new() };
    let left_out = runner.files_not_built()?;
    let is_built = |test: &&LockedTest| !hazards::has_constraint(test) || !left_out.contains(&test.file);
    let (mut waiting, mut elsewhere): (Vec<&LockedTest>, Vec<&LockedTest>) = session.tests.iter().partition(is_built);
    if let Some(script) = session.shell_command {
        let finished = session.execute(runner.with_environment(session.shell(script), EVIDENCE_FLAGS))?;
        let transcript = record(&mut run, &finished);
        // The user's command may set build tags of its own.
        for test in std::mem::take(&mut elsewhere) {
            let has_run = transcript
                .packages
                .get(&runner.package_of(test))
                .is_some_and(|package| test.selector.split(' ').all(|name| package.tests.contains_key(name)));
            if has_run { &mut waiting } else { &mut elsewhere }.push(test);
        }
        if !runner.gather(&mut run, &waiting, &transcript).is_empty() && !finished.succeeded() {
            run.broken = Some(why_broken(&finished, &transcript));
        }
    } else {
        runner.fetch_modules(&waiting)?;
        runner.run_all(&mut run, waiting)?;
    }
    let not_here =
        |test: &LockedTest| Receipt::new(&test.id, Outcome::NotHere, test.condition.as_deref().unwrap_or(""));
    run.receipts.extend(elsewhere.into_iter().map(not_here));
    Ok(run)
}

pub fn whole_suite(session: &Session<'_>) -> Result<Suite> {
    let runner = Runner::new(session)?;
    runner.download(&["./...".to_owned()])?;
    let finished = match session.shell_command {
        Some(script) => session.execute(runner.with_environment(session.shell(script), EVIDENCE_FLAGS))?,
        None => runner.test(&["-json", "-count=1"], &["./...".to_owned()])?,
    };
    let transcript = Transcript::read(&finished.stdout);
    let mut suite = Suite { log: format!("{}{}", transcript.log, finished.stderr), ..Suite::default() };
    let guard = runner.module.import_path(&paths::join(session.project, GUARD_DIR));
    let mut is_explained = finished.succeeded();
    let mut is_whole = finished.ending != Ending::TimedOut;
    for (path, package) in &transcript.packages {
        is_explained |= package.succeeded == Some(false);
        if *path == guard {
            continue;
        }
        let failures_before = suite.failed.len();
        for (name, test) in &package.tests {
            match test.state {
                State::Passed => suite.passed.insert(format!("{path}::{name}")),
                State::Failed | State::Running => suite.failed.insert(format!("{path}::{name}")),
                State::Skipped | State::Paused => false,
            };
        }
        is_whole &= package.succeeded == Some(true) || suite.failed.len() > failures_before;
    }
    suite.broken = (!is_explained || !is_whole).then(|| why_broken(&finished, &transcript));
    Ok(suite)
}

pub fn version(session: &Session<'_>) -> Result<String> {
    let mut command = Runner::new(session)?.go();
    command.arg("version");
    let finished = session.prepare(command)?;
    match finished.stdout.split_whitespace().nth(2).filter(|_| finished.succeeded()) {
        Some(version) => Ok(format!("go test ({version})")),
        None => Err(Error::new(format!("`go version` {}: {}", finished.ending, finished.log().trim()))
            .remedy("install Go 1.20 or later from go.dev/dl")),
    }
}

/// The tests that `go test -list` finds in `files`, and sealing did not.
pub fn uncovered(session: &Session<'_>, files: &[String]) -> Result<Vec<String>> {
    let runner = Runner::new(session)?;
    let sealed: HashSet<(&str, &str)> = (session.tests.iter())
        .flat_map(|test| test.selector.split([' ', '/']).map(|name| (paths::parent(&test.file), name)))
        .collect();
    let mut missed = Vec::new();
    for file in files {
        let dir = paths::parent(file);
        let text = session.tree.text(file)?.unwrap_or_default();
        let doubtful: BTreeSet<&str> =
            batch::test_functions(&text).filter(|name| !sealed.contains(&(dir, name))).collect();
        if !doubtful.is_empty() {
            let listed = runner.test(&["-vet=off", "-list=."], &[batch::package_argument(session.project, dir)])?;
            // A suite's runner is covered by the locks on its methods, wherever they are.
            let is_missed = |name: &&str| doubtful.contains(name) && !text.contains("testify/suite");
            missed.extend(listed.stdout.lines().filter(is_missed).map(|name| format!("{file}::{name}")));
        }
    }
    Ok(missed)
}

impl<'a> Runner<'a> {
    fn new(session: &'a Session<'a>) -> Result<Self> {
        Ok(Self { session, module: Module::load(session.tree, session.project)? })
    }

    fn go(&self) -> Command {
        self.with_environment(self.session.configured_command().unwrap_or_else(|| self.session.command("go")), "")
    }

    fn with_environment(&self, mut command: Command, flags: &str) -> Command {
        let is_scrubbed = command.get_envs().any(|(name, value)| name == "GOFLAGS" && value.is_none());
        let kept = env::var("GOFLAGS").ok().filter(|_| !is_scrubbed).unwrap_or_default();
        // The variable is never empty, or the flags saved by `go env -w` would apply.
        command.env("GOFLAGS", format!("{kept} {flags}"));
        // Only the workspace that was sealed may redirect modules.
        match &self.module.workspace {
            Some((file, _)) => command.env("GOWORK", self.session.tree.root().join(file)),
            None => command.env("GOWORK", "off"),
        };
        if self.session.confinement.sandbox.is_some() {
            command.env("GOCACHE", self.session.cache_dir.join("go-build"));
        }
        command
    }

    fn package_of(&self, test: &LockedTest) -> String {
        self.module.import_path(paths::parent(&test.file))
    }

    fn packages<'t>(&self, tests: impl IntoIterator<Item = &'t LockedTest>) -> Vec<String> {
        let dirs: BTreeSet<&str> = tests.into_iter().map(|test| paths::parent(&test.file)).collect();
        dirs.into_iter().map(|dir| batch::package_argument(self.session.project, dir)).collect()
    }

    fn test(&self, flags: &[&str], packages: &[String]) -> Result<Finished> {
        // Compiling first keeps it off the tests' clock.
        if self.session.confinement.time.is_some() {
            let mut build = self.go();
            build.args(["test", "-exec=true", "-count=1"]).args(packages).args(&self.session.runner.args);
            self.session.prepare(build)?;
        }
        let mut command = self.go();
        command.arg("test").args(flags);
        // Go's own limit names the test that hangs, so it has to strike first.
        if let Some(limit) = self.session.confinement.time {
            command.arg(format!("-timeout={}ms", (limit.as_millis() / 2).max(1)));
        }
        // The user's arguments come last, since those after `-args` belong to the test program.
        command.args(packages).args(&self.session.runner.args);
        self.session.execute(command)
    }

    /// `go list`, with those of the user's arguments that decide which files are built.
    fn list(&self, flags: &[&str], packages: &[String]) -> Result<Finished> {
        let mut command = self.go();
        command.args(["list", "-e"]).args(flags);
        let mut arguments = self.session.runner.args.iter().take_while(|argument| *argument != "-args");
        while let Some(argument) = arguments.next() {
            let flag = argument.trim_start_matches('-');
            if ["tags", "mod", "modfile", "race", "msan", "asan"].contains(&flag.split('=').next().unwrap_or(flag)) {
                command.arg(argument);
                command.args(["tags", "mod", "modfile"].contains(&flag).then(|| arguments.next()).flatten());
            }
        }
        command.args(packages);
        self.session.prepare(command)
    }

    /// The files that build constraints leave out on this machine, in the packages where a locked test has one.
    fn files_not_built(&self) -> Result<HashSet<String>> {
        let packages = self.packages(self.session.tests.iter().filter(|test| hazards::has_constraint(test)));
        if packages.is_empty() {
            return Ok(HashSet::new());
        }
        let format = "-f={{$package := .ImportPath}}{{range .IgnoredGoFiles}}{{$package}}/{{.}}\n{{end}}";
        let listed = self.list(&["-find", format], &packages)?;
        let files = listed.stdout.lines().filter_map(|line| paths::below(&self.module.path, line));
        Ok(files.map(|file| paths::join(self.session.project, file)).collect())
    }

    fn fetch_modules(&self, tests: &[&LockedTest]) -> Result<()> {
        self.download(&self.packages(tests.iter().copied()))
    }

    /// The sandbox has no network and cannot write the module cache. What goes wrong here shows again in the build.
    fn download(&self, packages: &[String]) -> Result<()> {
        if self.session.confinement.sandbox.is_some() && !packages.is_empty() {
            self.list(&["-deps", "-test", "-f={{/**/}}"], packages)?;
        }
        Ok(())
    }

    /// A panic ends a package's test program, so the tests that were still to come get another.
    fn run_all(&self, run: &mut Run, tests: Vec<&LockedTest>) -> Result<()> {
        let mut batches = Batch::plan(self.session.tree, self.session.project, tests)?;
        while let Some(batch) = batches.pop() {
            let selection = batch.selection();
            let finished = self.test(&[&batch::FLAGS[..], &[&selection]].concat(), &batch.packages)?;
            let transcript = record(run, &finished);
            let unheard = self.gather(run, &batch.tests, &transcript);
            if unheard.len() < batch.tests.len() && finished.ending != Ending::TimedOut {
                batches.extend(Batch::plan(self.session.tree, self.session.project, unheard)?);
            } else if !finished.succeeded() {
                let reasons = run.broken.take().into_iter().chain([why_broken(&finished, &transcript)]);
                run.broken = Some(reasons.collect::<Vec<_>>().join("\n"));
            }
        }
        Ok(())
    }

    /// Adds the receipts of `tests` to `run`, and returns the tests that have none.
    fn gather<'t>(&self, run: &mut Run, tests: &[&'t LockedTest], transcript: &Transcript) -> Vec<&'t LockedTest> {
        let mut unheard = Vec::new();
        for test in tests {
            match transcript.packages.get(&self.package_of(test)).map(|package| evidence::receipts(test, package)) {
                Some(receipts) if !receipts.is_empty() => run.receipts.extend(receipts),
                _ => unheard.push(*test),
            }
        }
        unheard
    }
}

fn record(run: &mut Run, finished: &Finished) -> Transcript {
    let transcript = Transcript::read(&finished.stdout);
    run.log.extend([transcript.log.as_str(), &finished.stderr]);
    if !finished.succeeded() && run.ending != Ending::TimedOut {
        run.ending = finished.ending;
    }
    transcript
}

fn why_broken(finished: &Finished, transcript: &Transcript) -> String {
    let failed = transcript.packages.values().filter(|package| package.succeeded != Some(true));
    let said = [&transcript.build_errors, &finished.stderr].into_iter().chain(failed.map(|package| &package.output));
    let lines: Vec<&str> = said.flat_map(|text| text.lines()).take(20).collect();
    format!("go test {}\n{}", finished.ending, lines.join("\n")).trim_end().to_owned()
}
