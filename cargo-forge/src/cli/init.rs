use super::options::Scope;
use crate::error::{Error, Result};
use crate::install::{self, Wired};
use crate::locks::projects::Survey;
use crate::locks::{Project, Selection, acquire, unguarded, wiring};
use crate::repo::Repo;
use crate::report::{Report, count, listed};
use crate::stack;
use crate::tree::Tree;
use crate::trust::{CheckOptions, Inspection, upgrade};
use serde_json::json;

/// Find every project in the repository and wire up its test runner, or upgrade what an older release wrote
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo forge init\n  cargo forge init services/api\n  cargo forge init --remove")]
pub struct Init {
    #[command(flatten)]
    scope: Scope,
    /// Undo it; every test must be unlocked first
    #[arg(long)]
    remove: bool,
    /// Do not have the runners collect their tests before and after
    #[arg(long, env = "CARGO_FORGE_NO_PROOF", hide_env_values = true, value_parser = clap::builder::FalseyValueParser::new())]
    no_proof: bool,
}

impl Init {
    pub fn run(self) -> Result<Report> {
        let (repo, selection) = self.scope.open()?;
        let writing = repo.hold_store(true);
        let tree = Tree::open(&repo.root);
        let survey = Survey::of(&tree)?;
        let is_named = |project: &Project| selection.patterns.iter().any(|named| survey.means(&named.path, project));
        let mut projects = survey.projects.clone();
        projects.retain(|project| selection.is_everything() || is_named(project));
        if self.remove {
            return remove(&repo, &projects, &selection);
        }
        // Beside other projects, a library with `test = false` is most likely their helper.
        if survey.projects.is_empty() && selection.is_everything() {
            let untested = stack::all().filter(|stack| stack.could_start(&tree, &survey.files));
            projects.extend(untested.map(|stack| Project { stack, dir: String::new() }));
        }
        let unguarded = unguarded::warnings(&tree, &survey, &selection);
        if projects.is_empty() {
            let stacks: Vec<&str> = stack::all().map(|stack| stack.name()).collect();
            let seen: String = unguarded.iter().map(|finding| format!("; {}", finding.title)).collect();
            return Err(Error::new(format!("found no project to wire up in {}{seen}", repo.root.display()))
                .remedy(format!(
                    "run it in a project that is tested with one of: {}; a crate with `test = false` needs a file in tests/",
                    stacks.join(", ")
                )));
        }
        if selection.is_everything() {
            leave_out_untested(&tree, &survey, &mut projects);
        }
        // An upgrade cannot be undone, so whatever can be refused comes first.
        wiring::exception(&repo, &wiring::plan(&repo.root, &projects, &[])?)?;
        let upgraded = upgrade::write(&repo)?;
        for (stack, dir) in &upgraded.projects {
            if !projects.iter().any(|project| project.key() == (stack, dir)) {
                projects.extend(survey.projects.iter().find(|project| project.key() == (stack, dir)).cloned());
            }
        }
        // The adapters that the proof starts read the store.
        drop(writing);
        let Wired { changed, warnings } = install::wire(&repo, &projects, !self.no_proof)?;
        let findings = [upgraded.warnings, warnings, unguarded].concat();
        let names: Vec<String> = projects.iter().rev().map(Project::to_string).collect();
        // The files under .forge/ are many, and worth naming only when an upgrade touched nothing else.
        let is_upgrade = changed.iter().all(|path| path.starts_with(".forge/"));
        let shown = changed.iter().filter(|path| is_upgrade || !path.starts_with(".forge/"));
        let summary = match changed.is_empty() {
            _ if upgraded.locks > 0 => {
                format!("upgraded the locks on {}; commit the result", count(upgraded.locks, "test"))
            }
            true => "already wired up; nothing to change".to_owned(),
            false => format!(
                "wired up {}; next: `cargo forge lock PATH`, or `cargo forge harden`",
                count(projects.len(), "project")
            ),
        };
        let projects: Vec<_> =
            projects.iter().map(|project| json!({ "stack": project.stack.name(), "path": project.dir })).collect();
        let lines = [listed("Found", &names), listed("Wrote", shown)].concat();
        Ok(Report { lines, findings, ..Report::new(summary) }.with("projects", projects).with("changed", changed))
    }
}

/// Drops projects without tests, unless none has any: a Breaker may write the first.
fn leave_out_untested(tree: &Tree, survey: &Survey, projects: &mut Vec<Project>) {
    if projects.len() < 2 {
        return;
    }
    let is_needed = |project: &&Project| {
        project.stack.is_wired(tree, &project.dir, "").unwrap_or(true)
            || survey.files_below(&project.dir).any(|file| acquire::has_tests(tree, project, file))
    };
    let tested: Vec<Project> = projects.iter().filter(is_needed).cloned().collect();
    if !tested.is_empty() {
        *projects = tested;
    }
}

fn remove(repo: &Repo, projects: &[Project], selection: &Selection) -> Result<Report> {
    if !repo.is_initialised() {
        return Ok(Report::new("nothing to remove"));
    }
    let inspection = Inspection::choosing(repo, &CheckOptions::default(), |_, _| Ok(Vec::new()))?;
    let is_affected = |lock: &&crate::locks::LockRef| {
        selection.is_everything() || projects.iter().any(|project| project.owns(lock.record()))
    };
    let locked = inspection.ledger.locks.iter().filter(is_affected).filter(|lock| lock.is_test()).count();
    if locked > 0 || !inspection.ledger.store.damaged.is_empty() {
        return Err(Error::new(format!("the store still holds {}", count(locked, "locked test")))
            .remedy("a person releases them with `cargo forge unlock . --reason TEXT`; then run this again"));
    }
    let Wired { changed, warnings: findings } = install::unwire(repo, projects, selection.is_everything())?;
    let summary = match selection.is_everything() && repo.root.join(".forge").exists() {
        true => {
            "removed the wiring; .forge/ keeps your settings and the release of the locks, so delete it once this is merged"
        }
        false => "removed the wiring",
    };
    Ok(Report { lines: listed("Reverted", &changed), findings, ..Report::new(summary) }.with("changed", changed))
}
