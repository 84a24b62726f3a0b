//! Runs all of a package's tests, one target at a time so that each name says where it is from.

use super::build::{Build, cargo_test, lock_build_cache};
use super::libtest::{Report, Status};
use crate::error::Result;
use crate::seal::rust::package::Package;
use crate::stack::{Session, Suite};
use cargo_metadata::{Artifact, Target};
use forge_lock::rust::GUARD_TARGET;
use std::collections::BTreeSet;

pub fn run(session: &Session<'_>) -> Result<Suite> {
    let _turn = lock_build_cache(session);
    let build = Build::fresh(session, &[])?;
    let mut suite = Suite { broken: build.failure(), log: build.finished.log(), ..Suite::default() };
    if suite.broken.is_some() {
        return Ok(suite);
    }
    for target in targets(session, &build.artifacts)? {
        let finished = session.execute(cargo_test(session, &[format!("--{target}")]))?;
        suite.log += &finished.log();
        let report = Report::parse(&finished.stdout);
        for (name, status) in &report.statuses {
            // A documentation test is named after its line, which any edit moves.
            let name = format!("{target} {}", name.split(" (line ").next().unwrap_or(name));
            match status {
                Status::Passed => {
                    suite.passed.insert(name);
                }
                Status::Failed => {
                    suite.failed.insert(name);
                }
                Status::Ignored => {}
            }
        }
        // A program that dies, or that has a harness of its own, counts as one test.
        if !report.is_complete {
            let names = if finished.succeeded() { &mut suite.passed } else { &mut suite.failed };
            names.insert(target);
        }
    }
    suite.passed = &suite.passed - &suite.failed;
    Ok(suite)
}

/// Every target that has tests but the guard, as in cargo's flag for it.
fn targets(session: &Session<'_>, artifacts: &[Artifact]) -> Result<BTreeSet<String>> {
    let programs = artifacts.iter().filter(|artifact| artifact.profile.test);
    let mut targets: BTreeSet<String> = programs.map(|artifact| flag(&artifact.target)).collect();
    targets.remove(&format!("test={GUARD_TARGET}"));
    if let Some(library) = Package::load(session.tree, session.project)?.library(session.tree)
        && artifacts.iter().any(|artifact| artifact.target.doctest && artifact.target.name == library.name)
    {
        targets.insert("doc".to_owned());
    }
    Ok(targets)
}

pub fn flag(target: &Target) -> String {
    let kind = match target {
        _ if target.is_test() => "test",
        _ if target.is_bin() => "bin",
        _ if target.is_example() => "example",
        _ if target.is_bench() => "bench",
        _ => return "lib".to_owned(),
    };
    format!("{kind}={}", target.name)
}
