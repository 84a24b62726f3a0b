use crate::error::Result;
use crate::hook::payload::Event;
use crate::hook::{self, Agent};
use crate::install::{self, BinarySource, Target};
use crate::repo::Repo;
use crate::report::{Finding, Report, count, listed};
use std::io::{Read, Write};

/// Add hooks for git, CI or a coding agent, and the skill that teaches an agent the protocol
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cargo forge install git claude\n  cargo forge install github --source GIT_URL --rev COMMIT\n  cargo forge install claude --remove"
)]
pub struct Install {
    #[arg(required = true, value_enum, value_name = "TARGET")]
    targets: Vec<Target>,
    /// Undo it
    #[arg(long)]
    remove: bool,
    /// For github: the git URL to build cargo-forge from; by default the repository variable CARGO_FORGE_SOURCE
    #[arg(long, value_name = "URL")]
    source: Option<String>,
    /// For github: the commit to pin; by default this release's tag
    #[arg(long, value_name = "COMMIT")]
    rev: Option<String>,
}

impl Install {
    pub fn run(self) -> Result<Report> {
        let (repo, source) = (Repo::here()?, BinarySource { url: self.source, revision: self.rev });
        let (mut changed, mut findings) = (Vec::new(), Vec::new());
        for target in &self.targets {
            let (files, warnings) = install::install(&repo, *target, self.remove, &source)?;
            changed.extend(files);
            findings.extend(warnings);
        }
        let needs_path = |target: &Target| !matches!(target, Target::Git | Target::Github | Target::Skill);
        if let Some(error) =
            install::require_on_path().err().filter(|_| !self.remove && self.targets.iter().any(needs_path))
        {
            findings.push(
                Finding::warning("install/not-on-path", format!("for agents and the pre-commit framework, {error}"))
                    .remedy(error.remedy.unwrap_or_default()),
            );
        }
        let mut lines = listed(if self.remove { "Reverted" } else { "Wrote" }, &changed);
        let next = |target: &Target| match target {
            Target::Codex => Some("Codex runs new hooks only once you trust them in /hooks."),
            Target::Github if source.url.is_none() => {
                Some("Set the repository variable CARGO_FORGE_SOURCE, and add your runners' set-up to the workflow.")
            }
            Target::Github => Some("Add your runners' set-up to the workflow."),
            _ => None,
        };
        lines.extend(self.targets.iter().filter(|_| !self.remove).filter_map(next).map(str::to_owned));
        Ok(Report { lines, findings, ..Report::new(format!("changed {}", count(changed.len(), "file"))) }
            .with("changed", changed))
    }
}

/// Answer a coding agent's hook; reads its payload from standard input
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cargo-forge hook claude < payload.json\n\nIt answers in the agent's own protocol, where status 2 refuses an edit."
)]
pub struct Hook {
    #[arg(value_enum)]
    agent: Agent,
    /// Which event this is, for a payload that does not say
    #[arg(long, value_enum)]
    event: Option<Event>,
}

impl Hook {
    pub fn run(self) -> u8 {
        const LARGEST_PAYLOAD: u64 = 256 << 20;
        let mut input = Vec::new();
        let _ = std::io::stdin().take(LARGEST_PAYLOAD).read_to_end(&mut input);
        let answer = hook::answer(self.agent, self.event, &input);
        let _ = answer.stdout.map(|json| writeln!(std::io::stdout(), "{json}"));
        let _ = std::io::stderr().write_all(answer.stderr.as_bytes());
        answer.status
    }
}
