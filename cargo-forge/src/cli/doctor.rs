use crate::config::Config;
use crate::error::Result;
use crate::harden::Isolation;
use crate::harden::lanes::{BUILTIN, Lane};
use crate::locks::projects::Survey;
use crate::locks::verify::RunContext;
use crate::platform::find_program;
use crate::repo::Repo;
use crate::report::{Finding, Report, count};
use crate::stack::Version;
use crate::tree::Tree;
use serde_json::json;

/// Check the runners, the hooks and the lanes, and say what is missing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo forge doctor\n  cargo forge doctor claude ollama:qwen3-coder")]
pub struct Doctor {
    /// Lanes to check besides those that config names; no prompt is sent
    #[arg(value_name = "LANE")]
    lanes: Vec<String>,
    /// Refuse any lane that could send code off this machine
    #[arg(long)]
    local_only: bool,
}

impl Doctor {
    pub fn run(self) -> Result<Report> {
        let repo = Repo::here()?;
        let tree = Tree::open(&repo.root);
        let (config, context) = (Config::load(&tree)?, RunContext::at_home(&repo));
        let isolation = Isolation::new(&repo.root, &config);
        let mut checks: Vec<(String, Result<String>)> = Vec::new();
        for project in Survey::of(&tree)?.projects.iter().rev() {
            checks.push((
                project.to_string(),
                context.session(&tree, project, &[]).and_then(|session| describe(&project.stack.versions(&session)?)),
            ));
        }
        checks.extend(crate::install::installed_hooks(&repo)?);
        let harden = &config.harden;
        let named = self
            .lanes
            .iter()
            .chain(&harden.builder)
            .chain(&harden.breakers)
            .chain(&harden.auditor)
            .chain(config.lane.keys());
        for name in named.filter(|name| *name != BUILTIN).collect::<std::collections::BTreeSet<_>>() {
            let lane = Lane::named(name, &config, &repo.root, self.local_only || harden.local_only);
            checks.push((format!("lane {name}"), lane.and_then(|lane| lane.agent.examine())));
        }
        let mut report = Report::default();
        for (name, outcome) in &checks {
            match outcome {
                Ok(detail) => report.lines.push(format!("{:>10} {name}: {detail}", "Ready")),
                Err(error) => report
                    .findings
                    .push(Finding { title: isolation.redact(&format!("{name}: {error}")), ..error.clone().into() }),
            }
        }
        report.summary = format!("{} ready, {} not", count(report.lines.len(), "thing"), report.findings.len());
        let advice = [
            isolation.caveat(),
            (!repo.is_initialised()).then_some("nothing is wired up yet; run `cargo forge init`"),
            find_program("git").is_none().then_some("git is not on PATH; --base and audit need it"),
            find_program("ssh-keygen").is_none().then_some("ssh-keygen is not on PATH; signed approvals need it"),
            (!crate::invocation::is_on_path())
                .then_some("cargo-forge is not on PATH, where shims and hooks look for it"),
        ];
        report.findings.extend(
            advice
                .into_iter()
                .flatten()
                .map(|advice| Finding::warning("doctor/advice", crate::invocation::in_hint(advice))),
        );
        Ok(report.with(
            "checks",
            checks.iter().map(|(name, outcome)| json!({ "name": name, "ready": outcome.is_ok() })).collect::<Vec<_>>(),
        ))
    }
}

fn describe(versions: &[Version]) -> Result<String> {
    versions.iter().try_for_each(Version::require_supported)?;
    Ok(Vec::from_iter(versions.iter().map(Version::to_string)).join(" on "))
}
