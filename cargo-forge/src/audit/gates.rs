//! Runs the checks that the config names, such as a linter.

use super::graded;
use crate::config::Config;
use crate::error::Result;
use crate::platform;
use crate::process::{self, Limits};
use crate::report::{Finding, tail};
use crate::severity::Severity;
use crate::stack::{Confinement, Variables};
use std::path::Path;
use std::time::Duration;

/// The result of one such check.
pub struct Gate {
    pub name: String,
    pub passed: bool,
    pub log: String,
}

impl Gate {
    pub fn finding(&self) -> Option<Finding> {
        let finding = graded("drift/gate", Severity::High, format!("the gate `{}` fails", self.name));
        (!self.passed)
            .then(|| finding.evidence(crate::secrets::masked(&tail(&self.log, 20))).remedy("fix what it reports"))
    }
}

pub fn run(root: &Path, policy: &Config, confinement: &Confinement, variables: &Variables) -> Result<Vec<Gate>> {
    let gate = |(name, script): (&String, &String)| {
        let mut command = platform::shell(script);
        command.current_dir(root).envs(variables).env("NO_COLOR", "1");
        let scratch = crate::files::scratch_dir("gate")?;
        let finished = process::run(
            &mut confinement.wrap(command, &[scratch.path(), root]),
            &Limits::time(Duration::from_secs(policy.verify.time_limit)),
        )?;
        Ok(Gate {
            name: name.clone(),
            passed: finished.succeeded(),
            log: format!("{}it {}\n", finished.log(), finished.ending),
        })
    };
    policy.audit.gates.iter().map(gate).collect()
}
