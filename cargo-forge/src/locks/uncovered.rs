//! Asking the runners for tests that they collect and that sealing did not find.

use super::Selection;
use super::acquire::Chosen;
use super::projects::Survey;
use super::verify::RunContext;
use crate::error::Result;
use crate::paths;
use crate::report::{Finding, count, listed, tail};
use crate::stack::LockedTest;
use crate::tree::Tree;
use std::collections::{BTreeMap, HashSet};

/// The names of such tests among the selected, and warnings about them. A project is asked only if `locked` has one of
/// its tests, or if sealing found none in it.
pub fn uncovered(
    tree: &Tree,
    (selection, chosen): (&Selection, &[Chosen]),
    locked: &[String],
    context: &RunContext<'_>,
) -> Result<(Vec<String>, Vec<Finding>)> {
    let survey = Survey::of(tree)?;
    let with_new_locks: HashSet<&str> = locked.iter().filter_map(|id| Some(id.split_once("::")?.0)).collect();
    let sealed: HashSet<&str> = chosen.iter().map(|it| &*it.sealed.file).collect();
    let (mut names, mut findings) = (Vec::new(), super::unguarded::warnings(tree, &survey, selection));
    for project in &survey.projects {
        let own = || chosen.iter().map(|it| &it.sealed).filter(|it| it.project.key() == project.key());
        let is_whole = selection.is_everything() || selection.covers_file(&project.dir);
        let claims = |file: &&String| {
            selection.covers_file(file) && project.stack.claims(tree, &project.dir, file).unwrap_or(false)
        };
        let files: Vec<String> = survey.files_below(&project.dir).filter(claims).cloned().collect();
        let has_news = own().next().is_none() || own().any(|it| with_new_locks.contains(&*it.file));
        if !has_news || !is_whole && files.is_empty() || !project.stack.is_wired(tree, &project.dir, "")? {
            continue;
        }
        let tests: Vec<LockedTest> =
            own().flat_map(|file| file.seal.tests.iter().map(|test| file.to_run(test))).collect();
        let session = context.session(tree, project, &tests)?;
        let found = project.stack.uncovered(&session, (!is_whole).then_some(&files));
        let (found, failure) = match found {
            Ok(found) => (found.tests, found.broken.map(|reason| (reason, found.log))),
            Err(error) => (Default::default(), Some((error.message, String::new()))),
        };
        findings.extend(failure.map(|(reason, log)| {
            let title = format!("could not ask {project} for tests that sealing missed");
            Finding::warning("lock/unseen", title).note(reason.lines().next().unwrap_or("")).evidence(tail(&log, 8))
        }));
        // An outer project also collects the tests that an inner one has sealed.
        let own_files: HashSet<&str> = own().map(|it| &*it.file).collect();
        let is_anothers = |name: &String| {
            name.split_once("::").is_some_and(|(file, _)| sealed.contains(file) && !own_files.contains(file))
        };
        names.extend(found.into_iter().filter(|name| !is_anothers(name)));
    }
    findings.extend(warning(&names));
    Ok((names, findings))
}

fn warning(names: &[String]) -> Option<Finding> {
    let mut by_folder: BTreeMap<&str, usize> = BTreeMap::new();
    for name in names {
        *by_folder.entry(name.split_once("::").map_or("", |(file, _)| paths::parent(file))).or_default() += 1;
    }
    let folders = by_folder
        .iter()
        .filter(|(folder, _)| !folder.is_empty())
        .map(|(folder, number)| format!("{number} in {folder}"));
    let title = format!("the runner collects {} that `lock` cannot see", count(names.len(), "test"));
    let evidence = listed("", names).iter().map(|line| line.trim_start()).collect::<Vec<_>>().join("\n");
    let finding = Finding::warning("lock/unseen", title)
        .evidence(evidence)
        .remedy("write them out as ordinary tests to lock them");
    (!names.is_empty())
        .then(|| if by_folder.len() > 1 { finding.note(Vec::from_iter(folders).join(", ")) } else { finding })
}
