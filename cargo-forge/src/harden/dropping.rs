//! A run's changes without the findings that a person has dropped: their tests, and the fixes made only for them.

use super::evidence::Evidence;
use super::state::Proven;
use super::{test_file, withdraw};
use crate::copy::{Blobs, Difference, Snapshot};
use crate::error::Result;
use crate::files::Edit;
use crate::locks::Sealed;
use crate::paths;
use crate::repo::Repo;
use crate::tree::Tree;
use std::collections::BTreeSet;

/// The changes, with both sides of each copied into `undo`, and what a person should hear about the fixes.
pub(super) fn changes_without(
    repo: &Repo,
    evidence: &Evidence,
    dropped: &[&Proven],
    undo: &Blobs,
) -> Result<(Vec<Difference>, Vec<String>)> {
    let (manifest, blobs) = (&evidence.manifest, evidence.blobs());
    let steps = manifest.steps.iter().flat_map(|step| &step.files);
    let all = manifest.changes.iter().chain(steps).chain(manifest.findings.iter().flat_map(|finding| &finding.files));
    for entry in all.flat_map(|file| file.before.iter().chain(&file.after)) {
        undo.put(&blobs.get(entry)?, entry.kind)?;
    }
    let mut result = Snapshot::default();
    result.apply(&manifest.changes);
    let notes = take_back_fixes(evidence, dropped, &mut result);
    let kept: Vec<&Proven> =
        manifest.findings.iter().filter(|it| dropped.iter().all(|gone| gone.number != it.number)).collect();
    for finding in dropped {
        remove_tests(repo, finding, &kept, &mut result, undo)?;
    }
    let change = |file: &Difference| Difference { after: result.0.get(&file.path).cloned(), ..file.clone() };
    Ok((manifest.changes.iter().map(change).collect(), notes))
}

/// Only the last steps can be undone: a later one may rest on any that came before it.
fn take_back_fixes(evidence: &Evidence, dropped: &[&Proven], result: &mut Snapshot) -> Vec<String> {
    let is_dropped = |number: &usize| dropped.iter().any(|finding| finding.number == *number);
    let mut steps = evidence.manifest.steps.as_slice();
    while let [earlier @ .., last] = steps {
        let is_in_place = |file: &Difference| result.0.get(&file.path) == file.after.as_ref();
        if last.findings.is_empty() || !last.findings.iter().all(is_dropped) || !last.files.iter().all(is_in_place) {
            break;
        }
        last.files.iter().for_each(|file| result.set(&file.path, file.before.clone()));
        steps = earlier;
    }
    let note = |finding: &&Proven| {
        let number = finding.number;
        let is_for_it = |step: &&super::state::Step| step.findings.contains(&number);
        let files: BTreeSet<&str> =
            steps.iter().filter(is_for_it).flat_map(|step| &step.files).map(|it| &*it.path).collect();
        let was_undone = evidence.manifest.steps[steps.len()..].iter().any(|step| is_for_it(&step));
        match (files.is_empty(), was_undone) {
            (true, true) => Some(format!("Dropped #{number}, and took back the change that was made for it")),
            (true, false) => {
                finding.fixed.then(|| format!("Dropped #{number}; its fix stays in the patch, so undo that by hand"))
            }
            (false, _) => Some(format!(
                "Dropped #{number}; its fix stays, as it cannot be told from other work in {}, so undo that by hand",
                Vec::from_iter(files).join(", ")
            )),
        }
    };
    dropped.iter().filter_map(note).collect()
}

fn remove_tests(repo: &Repo, finding: &Proven, kept: &[&Proven], result: &mut Snapshot, blobs: &Blobs) -> Result<()> {
    let is_shared = |path: &str| {
        let has_brought = |other: &Proven| other.files.iter().any(|it| it.path == path && it.before.is_none());
        kept.iter().any(|other| has_brought(other) || other.needs.iter().any(|it| it == path))
    };
    let files: BTreeSet<&str> = finding.test_files().collect();
    for path in files.iter().copied().filter(|path| is_shared(path)) {
        let edit = |(path, entry): (&String, _)| Ok(Edit::write(path, blobs.get(entry)?));
        let tree = Tree::open(&repo.root).edited(result.0.iter().map(edit).collect::<Result<Vec<_>>>()?);
        let (sealed, text) = (Sealed::new(&tree, &finding.project()?, path)?, result.text(path, blobs)?);
        let rest = test_file::retain(&sealed, &text, |name| !finding.tests.contains(&format!("{path}::{name}")));
        result.edit(&[Edit::write(path, rest)], blobs)?;
    }
    for own in finding.files.iter().filter(|own| !is_shared(&own.path)) {
        let Some((before, after)) = blobs.get_some(own.before.as_ref())?.zip(blobs.get_some(own.after.as_ref())?)
        else {
            // A file that came with the finding goes with it.
            result.set(&own.path, None);
            continue;
        };
        if let Some(mut content) = blobs.get_some(result.0.get(&own.path))? {
            for path in files.iter().filter(|path| !is_shared(path)) {
                content = withdraw::declaration(content, &before, &after, paths::file_name(path));
            }
            result.edit(&[Edit::write(&own.path, content)], blobs)?;
        }
    }
    Ok(())
}
