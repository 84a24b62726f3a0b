//! `restore`: the store as its anchor has it, then the locked text. What is overwritten is kept.

use super::{Inspection, Ledger, Shadow, Terms};
use crate::error::Result;
use crate::files::{self, Edit};
use crate::locks::{self, Held, Selection, decision_path, record_path, signature_path, wiring};
use crate::paths;
use crate::repo::Repo;
use forge_lock::store::{self as format, Damage, Observed};
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

pub struct Restored {
    pub files: Vec<String>,
    /// The folder with the replaced versions, if there were any.
    pub backup: Option<PathBuf>,
    pub afterwards: Inspection,
}

pub fn restore(repo: &Repo, terms: &Terms, selection: &Selection) -> Result<Restored> {
    let _writing = repo.hold_store(true);
    let backup =
        repo.state_dir().join("replaced").join(jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6f").to_string());
    let mut restored = Vec::new();
    let mut apply = |edits: Vec<Edit>| -> Result<()> {
        for edit in edits {
            if let Some(old) =
                std::fs::read(repo.root.join(&edit.path)).ok().filter(|old| Some(old) != edit.content.as_ref())
            {
                files::write(&backup.join(&edit.path), &old)?;
            }
            if edit.apply(&repo.root)? {
                restored.push(edit.path);
            }
        }
        Ok(())
    };
    apply(store_edits(repo, &Inspection::while_held(repo, terms, selection)?.ledger)?)?;
    let Inspection { tree, ledger, locks, .. } = Inspection::while_held(repo, terms, selection)?;
    apply(locks::restore::plan(&tree, &locks, &ledger.texts)?)?;
    let afterwards = Inspection::while_held(repo, terms, selection)?;
    Ok(Restored { files: restored, backup: backup.exists().then_some(backup), afterwards })
}

fn store_edits(repo: &Repo, ledger: &Ledger) -> Result<Vec<Edit>> {
    let mut files: BTreeMap<String, Option<Vec<u8>>> = BTreeMap::new();
    let shadow = Shadow::of(repo);
    for (path, _) in ledger.store.damaged.iter().filter(|(_, damage)| !matches!(damage, Damage::Newer { .. })) {
        let committed =
            ledger.anchor.commit.as_ref().map(|(git, commit)| git.read_one(commit, path)).transpose()?.flatten();
        files.extend(
            committed.or_else(|| std::fs::read(shadow.root.join(path)).ok()).map(|bytes| (path.clone(), Some(bytes))),
        );
    }
    let mut usurped: HashSet<String> = ledger.removed.iter().map(Held::id).collect();
    for (name, decision) in &ledger.unbacked {
        files.extend([(decision_path(name), None), (signature_path(name), None)]);
        usurped.extend(decision.subjects.iter().filter_map(|subject| Some(subject.successor.as_ref()?.test.clone())));
    }
    for stored in ledger.store.records.values() {
        let path = record_path(&stored.name);
        if !ledger.trusted_records.contains(&stored.name)
            && Held::all_of(stored).any(|held| usurped.contains(&held.id()))
        {
            files.insert(path, None);
            continue;
        }
        if !repo.root.join(&path).exists() {
            files.insert(path, Some(stored.record.render().1.into()));
        }
        for input in &stored.record.inputs {
            let Observed::Bytes(digest) = input.observed else { continue };
            let path = format::text_path(digest);
            if !ledger.removed.is_empty() && !files.contains_key(&path) && !repo.root.join(&path).exists() {
                files.extend(ledger.texts.get(digest).map(|text| (path, Some(text))));
            }
        }
    }
    // Without the decisions that retired some of a record's locks, putting the record back would revive them.
    if let Some((git, commit)) = ledger.anchor.commit.as_ref().filter(|_| !ledger.removed.is_empty()) {
        let mut lost = git.files(commit, &[format::FORGE_DIR])?;
        lost.retain(|path| {
            ![format::LOCKS_DIR, format::TEXT_DIR].contains(&paths::parent(path)) && !repo.root.join(path).exists()
        });
        files.extend(lost.iter().cloned().zip(git.read(commit, &lost)?));
    }
    let housekeeping = wiring::housekeeping().filter(|edit| !repo.root.join(&edit.path).exists());
    Ok(files.into_iter().map(|(path, content)| Edit { path, content }).chain(housekeeping).collect())
}
