//! Starting `rspec` or `ruby`, under Bundler where the project has a bundle.

use super::evidence::Evidence;
use super::sites;
use crate::error::{Error, Result};
use crate::process::{Ending, Finished};
use crate::seal::ruby::Layout;
use crate::stack::observation::{Event, Observations};
use crate::stack::{Collection, Run, Session, Version};
use crate::{paths, platform};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::Command;

/// What the shim does besides its usual work.
const MODE_VARIABLE: &str = "FORGE_RUBY_MODE";

pub struct Runner<'a> {
    pub session: &'a Session<'a>,
    /// `rspec` or `ruby`.
    pub program: &'static str,
    pub env: &'static [(&'static str, &'static str)],
}

impl Runner<'_> {
    /// The files of the session's tests, from the project's folder.
    pub fn locked_files(&self) -> Vec<String> {
        let files: BTreeSet<&str> = self.session.tests.iter().map(|test| test.file.as_str()).collect();
        self.all_relative(files)
    }

    pub fn all_relative(&self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
        paths.into_iter().map(|path| self.relative(path.as_ref())).collect()
    }

    pub fn relative(&self, path: &str) -> String {
        format!("./{}", paths::relative(self.session.project, path))
    }

    pub fn run_locked(&self, layout: &Layout, arguments: &[OsString]) -> Result<Run> {
        let finished = sites::prepared_during(self.session, layout, || match self.session.shell_command {
            Some(script) => self.session.execute(self.session.shell(script)),
            None => self.execute(arguments, "locked"),
        })?;
        if finished.ending == Ending::Exited(127) {
            return Err(Error::new(format!("the test command was not found: {}", finished.stderr.trim()))
                .remedy("install it, or name another"));
        }
        let Session { tree, tests, .. } = self.session;
        Ok(Evidence::read(tree, layout, tests, &self.session.receipts_dir())?.run(&finished))
    }

    pub fn list_uncovered(&self, arguments: &[OsString]) -> Result<Collection> {
        let log = self.execute(arguments, "list")?.log();
        let seen = Observations::read(&self.session.receipts_dir())?;
        Ok(Collection {
            tests: seen.of(Event::Unknown).map(|it| it.test.clone()).collect(),
            broken: (!seen.has(Event::Collected)).then(|| "the test files did not load".to_owned()),
            log,
            ..Collection::default()
        })
    }

    pub fn execute(&self, arguments: &[OsString], mode: &str) -> Result<Finished> {
        let run = |mut command: Command| {
            command.args(arguments).envs(self.env.iter().copied()).env(MODE_VARIABLE, mode);
            self.session.execute(command)
        };
        if let Some(command) = self.session.configured_command() {
            return run(command);
        }
        let bundled = self.bundled().map(run).transpose()?;
        let is_installed = platform::find_program(self.program).is_some();
        match bundled {
            Some(finished) if !lacks_gems(&finished) => Ok(finished),
            // The project may be used with the system's gems, although it has a bundle.
            _ if is_installed => run(self.session.command(self.program)),
            Some(finished) => Err(Error::new(format!(
                "Bundler cannot start {}: {}",
                self.program,
                finished.stderr.lines().next().unwrap_or("")
            ))
            .remedy("run `bundle install`")),
            None => Err(Error::new(format!("`{}` is not installed", self.program)).remedy(match self.program {
                "rspec" => "run `gem install rspec`, or set `command` under [runner.rspec] in .forge/config.toml",
                _ => "install Ruby, or set `command` under [runner.minitest] in .forge/config.toml",
            })),
        }
    }

    /// The version of `name` that the runner prints for `arguments`.
    pub fn version(&self, arguments: &[&str], name: &'static str, oldest: &'static str) -> Result<Vec<Version>> {
        let finished = self.execute(&arguments.iter().map(OsString::from).collect::<Vec<_>>(), "")?;
        Ok(vec![Version::printed(name, oldest, &finished, &format!("run `bundle install`, or `gem install {name}`"))?])
    }

    /// The command line that [`Runner::execute`] would end up with.
    pub fn command_line(&self, arguments: &[String]) -> String {
        let has_gems = |_: &Command| {
            let probe = self.bundled().map(|mut command| {
                command.arg("--version");
                self.session.prepare(command)
            });
            probe.is_some_and(|answer| answer.is_ok_and(|finished| !lacks_gems(&finished)))
        };
        let found = self.session.configured_command().or_else(|| self.bundled().filter(has_gems));
        self.session.command_line(found.unwrap_or_else(|| self.session.command(self.program)).args(arguments))
    }

    fn bundled(&self) -> Option<Command> {
        let has_bundle = ["Gemfile", "Gemfile.lock"].iter().all(|name| self.session.project_dir().join(name).is_file());
        let mut command = self.session.command(platform::find_program("bundle").filter(|_| has_bundle)?);
        command.args(["exec", self.program]);
        Some(command)
    }
}

fn lacks_gems(finished: &Finished) -> bool {
    let signs = [
        "Bundler::GemNotFound",
        "`bundle install`",
        "bundler: command not found",
        "not currently included in the bundle",
    ];
    !finished.succeeded()
        && finished.stdout.lines().count() <= 2
        && signs.iter().any(|sign| finished.log().contains(sign))
}
