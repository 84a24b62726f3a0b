use super::options::{Scope, listed};
use crate::error::{Context, Result};
use crate::locks::acquire::{self, Chosen};
use crate::locks::verify::Bench;
use crate::locks::{self, Held, Selection, Transaction};
use crate::platform;
use crate::repo::Repo;
use crate::report::{Finding, Progress, Report, count};
use crate::stack::LockedTest;
use crate::tree::Tree;
use crate::trust::approval::decision;
use crate::trust::{Inspection, Shadow, Terms};
use forge_lock::store::DecisionKind;
use std::collections::{BTreeMap, HashSet};

/// Lock tests, red or green; with no argument, every #[adversarial] test
///
/// A changed lock is never recorded again. A test that moved and is otherwise unchanged is followed. Naming a locked
/// test takes back its dispute and its known failure.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cargo forge lock\n  cargo forge lock tests/test_money.py\n  cargo forge lock src/lib.rs::tests::rounds_half_even\n  cargo forge lock --all"
)]
pub struct Lock {
    #[command(flatten)]
    scope: Scope,
    /// Every test, also the plain ones beside #[adversarial] tests
    #[arg(long)]
    all: bool,
    /// Also drop the write bits of files that hold nothing but tests
    #[arg(long)]
    read_only: bool,
    /// Lock nothing; delete retired records and unneeded texts. Best done while no other branch changes locks
    #[arg(long, conflicts_with_all = ["paths", "all", "read_only"])]
    prune: bool,
}

impl Lock {
    pub fn run(self) -> Result<Report> {
        let (repo, selection) = self.scope.open()?;
        repo.require_initialised()?;
        let progress = Progress::start("sealing tests");
        let writing = repo.hold_store(true);
        let mut inspection = Inspection::while_held(&repo, &Terms::default(), &Selection::default())?;
        if !inspection.ledger.store.damaged.is_empty() || (self.prune && !inspection.ledger.findings.is_empty()) {
            return Ok(Report { findings: inspection.findings(), ..Report::new("nothing was locked") });
        }
        if self.prune {
            let removed = locks::prune(&repo.root, &inspection.ledger.store)?;
            return Ok(Report::new(format!("pruned {}", count(removed, "file"))).with("pruned", removed));
        }
        let (chosen, mut findings) = acquire::choose(&inspection.tree, &selection, self.all)?;
        let mut transaction = Transaction::on(&inspection.ledger.store);
        let mut taken: HashSet<String> = inspection.ledger.locks.iter().map(Held::id).collect();
        let moved = follow_moves(&mut inspection, &selection, &mut taken, &mut transaction)?;
        let Inspection { tree, ledger, .. } = &inspection;
        let acquired = acquire::record(tree, &chosen, &taken, &ledger.locks, &mut transaction)?;
        if !selection.is_everything() {
            withdraw_marks(&inspection, &selection, &mut transaction);
        }
        Shadow::commit(&repo, &transaction)?;
        drop(writing);

        if self.read_only {
            findings.extend(drop_write_bits(tree, &chosen)?);
        }
        progress.update("asking the runner for tests that could not be sealed");
        let uncovered = match acquired.locked.is_empty() || (selection.is_everything() && !self.all) {
            true => Vec::new(),
            false => uncovered(&repo, tree, &chosen, &mut findings),
        };
        let concerned = |held: &Held| {
            selection.selects(held)
                || chosen.iter().any(|file| !held.is_test() && file.sealed.project.owns(held.record()))
        };
        inspection.breaches.retain(|breach| concerned(&breach.held));
        findings.extend(inspection.findings());

        let mut summary = vec![format!("locked {}", count(acquired.locked.len(), "test"))];
        summary.extend((!moved.is_empty()).then(|| format!("followed {} that moved", moved.len())));
        summary.extend(
            (!acquired.already_locked.is_empty()).then(|| format!("{} already locked", acquired.already_locked.len())),
        );
        summary.extend(
            (chosen.is_empty() && selection.is_everything() && !self.all)
                .then(|| "none is #[adversarial], so name a path or pass --all".into()),
        );
        let lines =
            [listed("Locked", &acquired.locked), listed("Followed", &moved), listed("Sealed", &acquired.support)]
                .concat();
        Ok(Report { findings, lines, ..Report::new(summary.join("; ")) }
            .with("locked", acquired.locked)
            .with("already_locked", acquired.already_locked)
            .with("moved", moved)
            .with("support", acquired.support)
            .with("uncovered", uncovered))
    }
}

/// Returns the new ids, and takes their breaches out of `inspection`.
fn follow_moves(
    inspection: &mut Inspection,
    selection: &Selection,
    taken: &mut HashSet<String>,
    transaction: &mut Transaction,
) -> Result<Vec<String>> {
    let mut found = locks::find_moves(&inspection.tree, &inspection.breaches, taken)?;
    found.retain(|found| {
        found.unchanged && (selection.selects(&found.held) || selection.covers_file(&found.sealed.file))
    });
    let pairs: Vec<_> = found.into_iter().map(|found| (found.held, found.sealed, found.name)).collect();
    let subjects = transaction.succeed(&inspection.tree, &pairs)?;
    let moved: Vec<String> =
        subjects.iter().filter_map(|subject| Some(subject.successor.as_ref()?.test.clone())).collect();
    let followed: HashSet<&String> = subjects.iter().map(|subject| &subject.test).collect();
    inspection.breaches.retain(|breach| !followed.contains(&breach.held.id()));
    taken.extend(moved.iter().cloned());
    if !subjects.is_empty() {
        transaction.decide(&decision(DecisionKind::Move, "", subjects), None);
    }
    Ok(moved)
}

fn withdraw_marks(inspection: &Inspection, selection: &Selection, transaction: &mut Transaction) {
    let is_named = |id: &str| {
        id.split_once("::").is_some_and(|(file, name)| {
            selection.patterns.iter().any(|pattern| pattern.test.is_some() && pattern.matches(file, name))
        })
    };
    for (name, mark) in &inspection.ledger.store.decisions {
        if matches!(mark.kind, DecisionKind::Dispute | DecisionKind::KnownFailure)
            && mark.subjects.iter().all(|subject| is_named(&subject.test))
        {
            transaction.withdraw(name);
        }
    }
}

fn drop_write_bits(tree: &Tree, chosen: &[Chosen]) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for Chosen { sealed, .. } in chosen {
        match sealed.project.stack.hide_tests(tree, &sealed.project.dir, &sealed.file)?.and_then(|edit| edit.content) {
            Some(_) => findings.push(Finding::warning(
                "lock/writable",
                format!("{} stays writable, since it holds more than tests", sealed.file),
            )),
            None => platform::set_writable(&tree.root().join(&sealed.file), false)
                .cannot(|| format!("make {} read-only", sealed.file))?,
        }
    }
    Ok(findings)
}

/// The tests that the runners collect from the chosen files and that sealing did not find.
fn uncovered(repo: &Repo, tree: &Tree, chosen: &[Chosen], findings: &mut Vec<Finding>) -> Vec<String> {
    let mut by_project: BTreeMap<_, Vec<&Chosen>> = BTreeMap::new();
    for file in chosen {
        by_project.entry(file.sealed.project.key()).or_default().push(file);
    }
    let bench = Bench::at_home(repo);
    let mut uncovered = Vec::new();
    for files in by_project.into_values() {
        let project = &files[0].sealed.project;
        let tests: Vec<LockedTest> =
            files.iter().flat_map(|file| file.sealed.seal.tests.iter().map(|test| file.sealed.to_run(test))).collect();
        let paths: Vec<String> = files.iter().map(|file| file.sealed.file.clone()).collect();
        match bench.session(tree, project, &tests).and_then(|session| project.stack.uncovered(&session, &paths)) {
            Ok(names) => uncovered.extend(names),
            Err(error) => findings.push(
                Finding::warning("lock/unseen", format!("could not ask {project} for tests that sealing missed"))
                    .note(error.message),
            ),
        }
    }
    if !uncovered.is_empty() {
        let title = format!("the runner collects {} that `lock` cannot see", count(uncovered.len(), "test"));
        findings.push(
            Finding::warning("lock/unseen", title)
                .evidence(listed("", &uncovered).iter().map(|line| line.trim_start()).collect::<Vec<_>>().join("\n"))
                .remedy("write them out as ordinary tests to lock them"),
        );
    }
    uncovered
}
