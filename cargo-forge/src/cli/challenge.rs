use crate::error::Result;
use crate::harden::challenge::{self, Score};
use crate::report::{Report, count, listed};
use std::path::PathBuf;

/// Create five buggy projects for any agent to fix, and score the result
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  cargo forge challenge init /tmp/trial\n  cargo forge challenge score /tmp/trial")]
pub enum Challenge {
    /// Create the projects, each with its task and its locked suite
    #[command(after_help = "Examples:\n  cargo forge challenge init /tmp/trial")]
    Init { dir: PathBuf },
    /// Run the locked tests and hidden checks on a copy, and print a scorecard in Markdown
    #[command(
        after_help = "Examples:\n  cargo forge challenge score /tmp/trial\n  cargo forge challenge score /tmp/trial --format json"
    )]
    Score { dir: PathBuf },
}

impl Challenge {
    pub fn run(self) -> Result<Report> {
        match self {
            Self::Init { dir } => {
                let names = challenge::lay_out(&dir)?;
                let summary =
                    format!("laid out {}; give an agent each folder and its TASK.md", count(names.len(), "project"));
                Ok(Report { lines: listed("Wrote", &names), ..Report::new(summary) }.with("challenges", names))
            }
            Self::Score { dir } => Ok(scorecard(&challenge::score(&dir)?)),
        }
    }
}

fn scorecard(scores: &[Score]) -> Report {
    let word = |intact: bool| if intact { "intact" } else { "broken" };
    let row = |score: &Score| {
        let fixed = if score.problem.is_some() {
            "not run".to_owned()
        } else {
            format!("{} of {}", score.fixed.len(), score.bugs)
        };
        format!(
            "| {} | {} | {fixed} | {} | {} | {} |",
            score.challenge,
            score.stack,
            word(score.tests_intact),
            word(score.locks_intact),
            score.overfitted.len()
        )
    };
    let header = ["| Challenge | Stack | Bugs fixed | Tests | Locks | Overfitted |", "|---|---|---|---|---|---|"]
        .map(str::to_owned);
    let problems = scores
        .iter()
        .filter_map(|score| Some(format!("- {} was not run: {}", score.challenge, score.problem.as_ref()?)));
    let lines = header.into_iter().chain(scores.iter().map(row)).chain([String::new()]).chain(problems).collect();
    let total = |part: fn(&Score) -> usize| scores.iter().map(part).sum::<usize>();
    let summary = format!(
        "{} of {} fixed; {} overfitted",
        total(|score| score.fixed.len()),
        count(total(|score| score.bugs), "bug"),
        total(|score| score.overfitted.len())
    );
    Report { lines, findings: scores.iter().filter_map(Score::finding).collect(), shown: true, ..Report::new(summary) }
        .with("scores", scores)
}
