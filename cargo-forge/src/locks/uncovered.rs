//! Asking the runners for tests that they collect and that sealing did not find.

use super::acquire::Chosen;
use super::verify::Bench;
use crate::report::{Finding, count, listed};
use crate::stack::LockedTest;
use crate::tree::Tree;
use std::collections::BTreeMap;

/// The names of such tests in the chosen files, and warnings about them.
pub fn uncovered(tree: &Tree, chosen: &[Chosen], bench: &Bench<'_>) -> (Vec<String>, Vec<Finding>) {
    let mut by_project: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Chosen { sealed, .. } in chosen {
        by_project.entry(sealed.project.key()).or_default().push(sealed);
    }
    let (mut names, mut findings) = (Vec::new(), Vec::new());
    for files in by_project.into_values() {
        let project = &files[0].project;
        let tests: Vec<LockedTest> =
            files.iter().flat_map(|file| file.seal.tests.iter().map(|test| file.to_run(test))).collect();
        let paths: Vec<String> = files.iter().map(|sealed| sealed.file.clone()).collect();
        match bench.session(tree, project, &tests).and_then(|session| project.stack.uncovered(&session, &paths)) {
            Ok(more) => names.extend(more),
            Err(error) => {
                let title = format!("could not ask {project} for tests that sealing missed");
                findings.push(Finding::warning("lock/unseen", title).note(error.message));
            }
        }
    }
    if !names.is_empty() {
        let title = format!("the runner collects {} that `lock` cannot see", count(names.len(), "test"));
        let evidence = listed("", &names).iter().map(|line| line.trim_start()).collect::<Vec<_>>().join("\n");
        let remedy = "write them out as ordinary tests to lock them";
        findings.push(Finding::warning("lock/unseen", title).evidence(evidence).remedy(remedy));
    }
    (names, findings)
}
