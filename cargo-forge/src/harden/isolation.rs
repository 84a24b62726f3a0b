//! Keeping generated code from the machine, lanes from the user's tree, and keys from everyone.

use crate::config::Config;
use crate::report::Finding;
use crate::stack::Confinement;
use crate::{platform, process};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const KEY_ENDINGS: [&str; 6] = ["_API_KEY", "_AUTH_TOKEN", "_OAUTH_TOKEN", "_ACCESS_KEY", "GITHUB_TOKEN", "GH_TOKEN"];

pub struct Isolation {
    /// bubblewrap, if it is installed, allowed to work here, and wanted.
    pub sandbox: Option<PathBuf>,
    origin: PathBuf,
    /// The variables that HTTP lanes take their keys from.
    lane_keys: Vec<String>,
    /// Every variable that holds a key, with its value.
    keys: Vec<(String, String)>,
}

impl Isolation {
    pub fn new(origin: &Path, config: &Config) -> Self {
        let works = |program: &PathBuf| {
            let confinement = Confinement { sandbox: Some(program.clone()), ..Confinement::default() };
            process::query(&mut confinement.wrap(platform::shell("exit 0"), &[]), Vec::new())
                .is_ok_and(|output| output.status.success())
        };
        let lane_keys: Vec<String> = config.lane.values().filter_map(|lane| lane.key_env.clone()).collect();
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let keys = variables
            .filter(|(name, _)| lane_keys.contains(name) || KEY_ENDINGS.iter().any(|end| name.ends_with(end)))
            .collect();
        let sandbox = platform::find_program("bwrap").filter(|_| config.harden.sandbox).filter(works);
        Self { sandbox, origin: origin.to_owned(), lane_keys, keys }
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
            writable: Vec::new(),
        }
    }

    /// An agent needs the network and its own home. It may not write the user's tree, nor see any copy but its own.
    pub fn agent_command(&self, program: &Path, workspace: &Path, own_key: Option<&str>) -> Command {
        let mut command = match &self.sandbox {
            None => Command::new(program),
            Some(sandbox) => {
                let mut command = Command::new(sandbox);
                command.args(["--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]);
                command.arg("--ro-bind").args([&self.origin, &self.origin]);
                if let Ok(state) = platform::state_home().canonicalize() {
                    command.arg("--tmpfs").arg(state);
                }
                command.arg("--bind").args([workspace, workspace]).arg("--chdir").arg(workspace).arg("--").arg(program);
                command
            }
        };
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
