use super::options::reason;
use super::prompt;
use crate::error::{Error, Exit, Result};
use crate::harden::apply::{self, Applied, Choice};
use crate::harden::evidence::Evidence;
use crate::harden::state::RunDir;
use crate::repo::Repo;
use crate::report::{Format, Report, count, listed, one_line, render_diff};
use serde_json::json;
use std::collections::BTreeMap;
use std::io::IsTerminal;

/// List the runs of `harden`; or show one, and ask whether to apply it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cargo forge review\n  cargo forge review last\n  cargo forge review last --drop 2 --accept 3 --reason 'tracked upstream' --yes"
)]
pub struct Review {
    /// A run's id, or `last`
    run: Option<String>,
    /// Leave out this finding's tests, and a change that was made only for it; repeatable
    #[arg(long, value_name = "NUMBER", requires = "run")]
    drop: Vec<usize>,
    /// Lock this finding's test as known to fail; repeatable
    #[arg(long, value_name = "NUMBER", requires_all = ["run", "reason"])]
    accept: Vec<usize>,
    /// Why the accepted findings may fail
    #[arg(long, value_parser = reason)]
    reason: Option<String>,
    /// Apply it without asking
    #[arg(long, short, requires = "run")]
    yes: bool,
}

impl Review {
    pub fn run(self) -> Result<Report> {
        let repo = Repo::here()?;
        let Some(id) = &self.run else { return Ok(list(&repo)) };
        let evidence = Evidence::open(&RunDir::find(&repo, id)?)?;
        let accepted =
            self.accept.iter().map(|number| (*number, Choice::KnownFailure(self.reason.clone().unwrap_or_default())));
        let choices: BTreeMap<usize, Choice> =
            accepted.chain(self.drop.iter().map(|number| (*number, Choice::Drop))).collect();
        if let Some(unknown) = choices.keys().find(|number| !(1..=evidence.manifest.findings.len()).contains(*number)) {
            return Err(Error::new(format!("the run has no finding {unknown}"))
                .remedy(format!("`cargo forge review {id}` numbers them")));
        }
        let mut report = offer(&repo, &evidence, self.yes, choices)?;
        if !self.yes && !std::io::stdin().is_terminal() && evidence.altered.is_empty() {
            report.lines.extend(evidence.patch()?.lines().map(str::to_owned));
        }
        Ok(report)
    }
}

fn list(repo: &Repo) -> Report {
    let describe = |run: &RunDir| {
        let (state, summary) = match Evidence::open(run) {
            Ok(evidence) => (if apply::is_applied(run) { "applied" } else { "not applied" }, evidence.report().summary),
            Err(error) => (if run.is_finished() { "damaged" } else { "unfinished" }, error.remedy.unwrap_or_default()),
        };
        (format!("{}  {state:<11}  {summary}", run.id), json!({ "run": run.id, "state": state, "summary": summary }))
    };
    let (lines, runs): (Vec<String>, Vec<_>) = RunDir::all(repo).iter().map(describe).unzip();
    Report { lines, ..Report::new(count(runs.len(), "run")) }.with("runs", runs)
}

/// Shows a finished run, and applies it if the user says so.
pub fn offer(repo: &Repo, evidence: &Evidence, yes: bool, mut choices: BTreeMap<usize, Choice>) -> Result<Report> {
    let mut report = evidence.report().with("applied", apply::is_applied(&evidence.dir));
    let (manifest, id) = (&evidence.manifest, &evidence.dir.id);
    let only_wiring = manifest.findings.is_empty() && manifest.steps.is_empty() && manifest.options.task.is_empty();
    if !evidence.altered.is_empty() || manifest.changes.is_empty() || only_wiring || apply::is_applied(&evidence.dir) {
        return Ok(report);
    }
    let asks = !yes && std::io::stdin().is_terminal();
    if asks {
        let patch = evidence.patch()?;
        anstream::eprintln!(
            "{}\n{}",
            render_diff(&without_wiring(&patch), usize::MAX),
            report.render("", Format::Text)
        );
        for finding in &manifest.findings {
            if !choices.contains_key(&finding.number) {
                choices.extend(
                    choose(finding.number, &finding.claim.title, finding.fixed)?.map(|choice| (finding.number, choice)),
                );
            }
        }
        (report.lines, report.shown) = (Vec::new(), true);
    }
    if !(yes || (asks && prompt::confirm("Apply this patch?")?)) {
        report.summary += &format!("; not applied: `cargo forge review {id}` shows and applies it");
        return Ok(report);
    }
    let Applied { files, locked, notes } = apply::apply(repo, evidence, &choices)?;
    for (finding, proven) in report.findings.iter_mut().zip(&manifest.findings) {
        if let Some(choice) = choices.get(&proven.number) {
            finding.exit = Exit::Good;
            if *choice == Choice::Drop {
                (finding.rule, finding.tests, finding.remedy) = ("harden/dropped".into(), Vec::new(), String::new());
            }
        }
    }
    report.lines.extend(
        [listed("Wrote", files.iter().filter(|file| !file.starts_with(".forge/"))), listed("Locked", &locked), notes]
            .concat(),
    );
    report.summary += &format!("; applied: `cargo forge rollback {id}` undoes it");
    Ok(report.with("applied", true).with("changed", files).with("locked", locked))
}

/// Leaves out the many files that `init` writes under `.forge/`. No lane can change them.
fn without_wiring(patch: &str) -> String {
    let lines: Vec<&str> = patch.split_inclusive('\n').collect();
    let mut hidden = false;
    let is_shown = |at: &usize| {
        if lines[*at].starts_with("--- ") && lines.get(at + 2).is_some_and(|line| line.starts_with("@@")) {
            hidden = lines[at + 1].starts_with("+++ b/.forge/") && lines[at + 2].starts_with("@@ -0,0 ");
        }
        !hidden || lines[*at].starts_with("Not shown")
    };
    (0..lines.len()).filter(is_shown).map(|at| lines[at]).collect()
}

fn choose(number: usize, title: &str, fixed: bool) -> Result<Option<Choice>> {
    let options = if fixed { "[K]eep or [d]rop its test?" } else { "[K]eep, [d]rop, or [a]ccept as known to fail?" };
    loop {
        match prompt::ask(&format!("#{number} {}: {options}", one_line(title)))?.to_lowercase().as_str() {
            "" | "k" | "keep" => return Ok(None),
            "d" | "drop" => return Ok(Some(Choice::Drop)),
            "a" | "accept" if !fixed => {
                if let Ok(reason) = reason(&prompt::ask("Why may it fail?")?) {
                    return Ok(Some(Choice::KnownFailure(reason)));
                }
            }
            _ => {}
        }
    }
}

/// Undo a run that was applied, and keep your own edits
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo forge rollback last")]
pub struct Rollback {
    /// A run's id, or `last`
    run: String,
}

impl Rollback {
    pub fn run(self) -> Result<Report> {
        let repo = Repo::here()?;
        let dir = RunDir::find(&repo, &self.run)?;
        let files = apply::rollback(&repo, &dir)?;
        Ok(Report { lines: listed("Reverted", &files), ..Report::new(format!("rolled back run {}", dir.id)) }
            .with("changed", files))
    }
}
