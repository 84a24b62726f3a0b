//! `prove`: the proof gate, for tests that someone wrote in the user's own tree.

use super::Isolation;
use super::gate::{Gate, Judgement, KnownTests, Proof, Refusal};
use crate::config::Config;
use crate::copy::{self, Blobs, Copy, Origin, Purpose, compare};
use crate::error::{Context, Error, Exit, Result};
use crate::locks::acquire::{self, Chosen};
use crate::locks::{LockRef, Sealed, Selection, Transaction, receipts};
use crate::repo::Repo;
use crate::report::{Finding, Place, Progress, Report, Verdict, count, some_of, tail};
use crate::seal::SealedTest;
use crate::trust::{CheckOptions, Inspection, Shadow};
use std::collections::HashSet;

pub fn prove(repo: &Repo, selection: &Selection, repeat: Option<u32>, pass_rate: Option<f64>) -> Result<Report> {
    let inspection = Inspection::of(repo, &CheckOptions::default(), &Selection::default())?;
    if Finding::worst(&inspection.findings()) != Exit::Good {
        return Ok(Report {
            findings: inspection.findings(),
            ..Report::new("nothing was proven, since the locks do not hold")
        });
    }
    inspection.ledger.store.require_current()?;
    let config = Config::load(&inspection.tree)?;
    let progress = Progress::start("copying the tree");
    let dir = repo.work_dir().join("prove");
    let _turn = copy::wait_for_turn(&dir)?;
    let scratch = tempfile::tempdir_in(&dir).cannot(|| format!("write {}", dir.display()))?;
    let blobs = Blobs(scratch.path().to_owned());
    let snapshot = copy::checkpoint(repo, &config.harden.include, &blobs)?;
    let copy = Copy::new(&dir.join("copy"), &Origin::new(&repo.root, &snapshot, &blobs, false)?, Purpose::Testing)?;
    copy.forget_surroundings();
    let tree = copy.sync(&snapshot)?;
    let (mut chosen, mut findings) = acquire::choose(&tree, selection, false)?;
    let taken: HashSet<String> = inspection.locks.iter().map(LockRef::id).collect();
    for Chosen { sealed, names } in &mut chosen {
        names.retain(|name| !taken.contains(&format!("{}::{name}", sealed.file)));
    }
    chosen.retain(|file| !file.names.is_empty());
    if chosen.is_empty() && findings.is_empty() {
        return Err(Error::new("every test named is locked already")
            .remedy("name new tests; `cargo forge verify` runs the locked ones"));
    }

    let isolation = Isolation::new(&repo.root, &config);
    findings.extend(isolation.warning());
    let context = copy.context(dir.join("cache"), isolation.confinement(&config));
    let mut neighbours = inspection.locks.clone();
    neighbours.retain(|lock| chosen.iter().any(|file| file.sealed.project.owns(lock.record())));
    let mut known = KnownTests::locked(&tree, &neighbours);
    let gate = Gate {
        copy: &copy,
        context,
        config: &config,
        progress: &progress,
        repeat: repeat.unwrap_or(config.harden.repeat),
        pass_rate,
    };
    let (mut lines, mut refused) = (Vec::new(), Vec::new());
    for file in &mut chosen {
        progress.update(&format!("proving {}", file.sealed.file));
        let tests: Vec<_> = file.tests().collect();
        let mut judgements = gate.judge(&snapshot, &file.sealed, &tests)?;
        if copy.origin.left_out().next().is_some() && pass_rate.is_none() {
            refuse_those_that_pass_at_home(&gate, &file.sealed, &tests, &mut judgements)?;
        }
        let mut proven = Vec::new();
        for (test, judgement) in tests.iter().zip(judgements) {
            let id = file.sealed.id(test);
            let judgement = judgement.and_then(|proof| match known.add(&file.sealed, test) {
                Some(other) => Err(Refusal::Duplicate(other)),
                None => Ok(proof),
            });
            match judgement {
                // `verify` would pass it with no fix.
                Ok(Proof { runner_args, failure, .. }) if !runner_args.is_empty() => {
                    let (args, stack) = (runner_args.join(" "), file.sealed.project.stack.name());
                    let finding = proves_nothing(&file.sealed, test).evidence(isolation.redact(&tail(&failure, 20)));
                    findings.push(finding.note(format!("it fails reliably only with `{args}`")).remedy(format!(
                        "add that to `args` under [runner.{stack}] in .forge/config.toml, and prove it again"
                    )));
                    refused.push(id);
                }
                Ok(Proof { failure, .. }) => {
                    let failure = isolation.redact(&tail(&failure, usize::MAX));
                    lines.push(format!("{:>10} {id}: {}", "Proven", failure.lines().next().unwrap_or("")));
                    proven.push(test.name.clone());
                }
                Err(refusal) => {
                    findings.push(proves_nothing(&file.sealed, test).evidence(isolation.redact(&refusal.to_string())));
                    refused.push(id);
                }
            }
        }
        file.names = proven;
    }

    // The locks are those of the text that was run, whatever has happened to the user's files since.
    let tree = copy.sync(&snapshot)?;
    let _writing = repo.hold_store(true);
    let mut transaction = Transaction::on(&inspection.ledger.store)?;
    let acquired = acquire::record(&tree, &chosen, &taken, &inspection.ledger.locks, &mut transaction)?;
    Shadow::commit(repo, &transaction)?;
    let summary = format!("proved and locked {}; turned away {}", count(acquired.locked.len(), "test"), refused.len());
    Ok(Report { findings, lines, ..Report::new(summary) }.with("locked", acquired.locked).with("refused", refused))
}

/// The tests are the user's own, so they may run once with the ignored files that the copy lacks.
fn refuse_those_that_pass_at_home(
    gate: &Gate<'_>,
    sealed: &Sealed,
    tests: &[&SealedTest],
    judgements: &mut [Judgement],
) -> Result<()> {
    let is_quick = |it: &Judgement| it.as_ref().is_ok_and(|proof| !proof.ends_the_run && proof.runner_args.is_empty());
    let proven = tests.iter().zip(judgements).filter(|(_, it)| is_quick(it));
    let (tests, judgements): (Vec<_>, Vec<_>) = proven.map(|(test, it)| (sealed.to_run(test), it)).unzip();
    if tests.is_empty() {
        return Ok(());
    }
    let project = &sealed.project;
    let run = compare::in_origin(gate.copy, &gate.context, project, &tests, |session| project.stack.run(session))?;
    let lacking = some_of(&Vec::from_iter(gate.copy.origin.left_out().cloned()), 10).replace('\n', ", ");
    for (judgement, result) in judgements.into_iter().zip(receipts::results("", &tests, &run.receipts, true)) {
        if result.outcome == Verdict::Passed {
            *judgement = Err(Refusal::Confined(format!(
                "it passes in your tree; copies lack {lacking}, unless `include` names that"
            )));
        }
    }
    Ok(())
}

fn proves_nothing(sealed: &Sealed, test: &SealedTest) -> Finding {
    Finding::new("prove/refused", Exit::Failing, format!("`{}` proves no bug", test.name))
        .about(sealed.id(test))
        .at(Place { line: Some(test.line), ..Place::file(&sealed.file) })
        .remedy("mend the test or delete it; `cargo forge lock` locks a test without proof")
}
