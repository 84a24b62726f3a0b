//! Keeping generated code from the machine, lanes from the user's tree, and keys from everyone.

use super::lane::Job;
use crate::config::Config;
use crate::platform;
use crate::report::Finding;
use crate::stack::Confinement;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const KEY_ENDINGS: [&str; 6] = ["_API_KEY", "_AUTH_TOKEN", "_OAUTH_TOKEN", "_ACCESS_KEY", "GITHUB_TOKEN", "GH_TOKEN"];

pub struct Isolation {
    /// bubblewrap, if it is installed, allowed to work here, and wanted.
    pub sandbox: Option<PathBuf>,
    /// The folders in which the sandbox can let a test write, and forget it. Older bubblewrap has none.
    throwaway: Vec<PathBuf>,
    origin: PathBuf,
    /// The variables that HTTP lanes take their keys from.
    lane_keys: Vec<String>,
    /// Every variable that holds a key, with its value.
    keys: Vec<(String, String)>,
}

impl Isolation {
    pub fn new(origin: &Path, config: &Config) -> Self {
        let works = |program: &PathBuf, throwaway: &[PathBuf]| {
            Confinement { sandbox: Some(program.clone()), throwaway: throwaway.to_vec(), ..Confinement::default() }
                .works()
        };
        let lane_keys: Vec<String> = config.lane.values().filter_map(|lane| lane.key_env.clone()).collect();
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let keys = variables
            .filter(|(name, _)| lane_keys.contains(name) || KEY_ENDINGS.iter().any(|end| name.ends_with(end)))
            .collect();
        let sandbox = platform::find_program("bwrap").filter(|_| config.harden.sandbox).filter(|it| works(it, &[]));
        let mut throwaway: Vec<PathBuf> = Vec::new();
        for folder in sandbox.iter().flat_map(|_| places_that_tests_write(origin)) {
            let is_covered = throwaway.iter().any(|outer| folder.starts_with(outer));
            if !is_covered && sandbox.as_ref().is_some_and(|program| works(program, std::slice::from_ref(&folder))) {
                throwaway.push(folder);
            }
        }
        Self { sandbox, throwaway, origin: origin.to_owned(), lane_keys, keys }
    }

    /// Also keeps the keys of these lanes' presets from other lanes.
    pub fn hiding<'a>(mut self, lanes: impl Iterator<Item = &'a super::lanes::Lane>) -> Self {
        self.lane_keys.extend(lanes.filter_map(|lane| lane.key_env.clone()));
        self
    }

    /// The bounds on generated tests.
    pub fn confinement(&self, config: &Config) -> Confinement {
        Confinement {
            time: Some(Duration::from_secs(config.harden.test_time_limit)),
            memory_bytes: Some(config.harden.test_memory_limit.saturating_mul(1 << 20)),
            hidden_env: self.keys.iter().map(|(name, _)| name.clone()).collect(),
            sandbox: self.sandbox.clone(),
            throwaway: self.throwaway.clone(),
            ..Confinement::default()
        }
    }

    /// An agent needs the network and its own home. It may not write the user's tree, nor see any copy but its own.
    pub fn agent_command(&self, program: &Path, job: &Job<'_>, own_key: Option<&str>) -> Command {
        let (workspace, own) = (job.workspace, job.copy.map_or(job.workspace, |copy| &copy.folder));
        let mut command = match &self.sandbox {
            None => Command::new(program),
            Some(sandbox) => {
                let mut command = Command::new(sandbox);
                command.args(["--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]);
                command.arg("--ro-bind").args([&self.origin, &self.origin]);
                if let Ok(state) = platform::state_home().canonicalize() {
                    command.arg("--tmpfs").arg(state);
                }
                command.arg("--bind").args([own, own]).arg("--chdir").arg(workspace).arg("--").arg(program);
                command
            }
        };
        command.envs(job.copy.iter().flat_map(|copy| &copy.variables));
        for name in self.lane_keys.iter().filter(|name| Some(name.as_str()) != own_key) {
            command.env_remove(name);
        }
        command.current_dir(workspace).env("PWD", workspace);
        command
    }

    /// `text` with the name of each key in place of its value.
    pub fn redact(&self, text: &str) -> String {
        let keys = self.keys.iter().filter(|(_, value)| value.trim().len() >= 8);
        keys.fold(text.to_owned(), |text, (name, value)| text.replace(value.trim(), &format!("${name}")))
    }

    pub fn warning(&self) -> Option<Finding> {
        self.caveat().map(|caveat| Finding::warning("harden/no-sandbox", caveat))
    }

    pub fn caveat(&self) -> Option<&'static str> {
        self.sandbox.is_none().then_some("no sandbox: generated tests have time and memory limits, but can reach the network and your files; install bubblewrap to confine them")
    }
}

/// Outer folders first.
fn places_that_tests_write(origin: &Path) -> BTreeSet<PathBuf> {
    let named = ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"].into_iter().filter_map(std::env::var_os);
    let folders =
        named.map(PathBuf::from).chain([std::env::temp_dir(), "/tmp".into(), "/var/tmp".into(), origin.into()]);
    folders.filter_map(|folder| folder.canonicalize().ok()).filter(|folder| folder.parent().is_some()).collect()
}
