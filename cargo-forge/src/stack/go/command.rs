//! Starting the go command.

use super::{GUARD_DIR, GUARD_FILE, batch, hazards};
use crate::error::Result;
use crate::paths;
use crate::process::Finished;
use crate::seal::go::module::Module;
use crate::stack::{Collection, LockedTest, Session, Version};
use std::collections::{BTreeSet, HashSet};
use std::env;
use std::process::Command;
use std::sync::Arc;

/// Makes any `go test` under the user's own command verbose and uncached. Other go commands ignore these spellings.
const EVIDENCE_FLAGS: &str = "-test.v=test2json -test.count=1";

/// The go command for one session.
pub struct Runner<'a> {
    pub session: &'a Session<'a>,
    pub module: Arc<Module>,
}

impl<'a> Runner<'a> {
    pub fn new(session: &'a Session<'a>) -> Result<Self> {
        Ok(Self { session, module: Module::load(session.tree, session.project)? })
    }

    fn go(&self) -> Command {
        self.with_environment(self.session.configured_command().unwrap_or_else(|| self.session.command("go")), "")
    }

    /// Runs the user's own command so that `go test` under it gives evidence.
    pub fn users_command(&self, script: &str) -> Result<Finished> {
        self.session.execute(self.with_environment(self.session.shell(script), EVIDENCE_FLAGS))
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

    pub fn package_of(&self, test: &LockedTest) -> String {
        self.module.import_path(paths::parent(&test.file))
    }

    pub fn packages<'t>(&self, tests: impl IntoIterator<Item = &'t LockedTest>) -> Vec<String> {
        let dirs: BTreeSet<&str> = tests.into_iter().map(|test| paths::parent(&test.file)).collect();
        dirs.into_iter().map(|dir| batch::package_argument(self.session.project, dir)).collect()
    }

    pub fn test(&self, flags: &[&str], packages: &[String]) -> Result<Finished> {
        // Compile first, so that it does not count against the tests' time limit.
        if self.session.confinement.time.is_some() {
            let mut build = self.go();
            build.args(["test", "-exec=true", "-count=1"]).args(packages).args(&self.session.runner.args);
            self.session.prepare(build)?;
        }
        let mut command = self.go();
        command.arg("test").args(flags);
        // Go's own limit names the test that hangs, so it has to expire first.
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
    pub fn files_not_built(&self) -> Result<HashSet<String>> {
        let packages = self.packages(self.session.tests.iter().filter(|test| hazards::has_constraint(test)));
        if packages.is_empty() {
            return Ok(HashSet::new());
        }
        let format = "-f={{$package := .ImportPath}}{{range .IgnoredGoFiles}}{{$package}}/{{.}}\n{{end}}";
        let listed = self.list(&["-find", format], &packages)?;
        let files = listed.stdout.lines().filter_map(|line| paths::below(&self.module.path, line));
        Ok(files.map(|file| paths::join(self.session.project, file)).collect())
    }

    /// The sandbox has no network and cannot write the module cache. What goes wrong here shows again in the build.
    pub fn download(&self, packages: &[String]) -> Result<()> {
        if self.session.confinement.sandbox.is_some() && !packages.is_empty() {
            self.list(&["-deps", "-test", "-f={{/**/}}"], packages)?;
        }
        Ok(())
    }

    /// The test files that `go test ./...` would build. The guard is a separate package, so it cannot affect them.
    pub fn test_files(&self) -> Result<Collection> {
        let each = "{{range .FILES}}{{$package}}/{{.}}\n{{end}}";
        let lists = ["TestGoFiles", "XTestGoFiles"].map(|files| each.replace("FILES", files)).concat();
        let format = format!("-f={{{{$package := .ImportPath}}}}{lists}{{{{with .Error}}}}{{{{.Err}}}}\n{{{{end}}}}");
        let listed = self.list(&["-find", &format], &["./...".to_owned()])?;
        let guard = format!("/{GUARD_DIR}/{GUARD_FILE}");
        let lines = listed.stdout.lines().filter(|line| !line.is_empty() && !line.ends_with(&guard));
        Ok(Collection::listed(lines.map(str::to_owned), &listed))
    }

    pub fn version(&self) -> Result<Version> {
        let mut command = self.go();
        command.arg("version");
        Version::printed("Go", "1.20", &self.session.prepare(command)?, "install Go from go.dev/dl")
    }
}
