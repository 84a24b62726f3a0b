//! `restore`: the store as its anchor has it, then the locked text. What is overwritten is kept.

use super::{CheckOptions, Inspection, Ledger, Shadow};
use crate::error::{Context, Result};
use crate::files::{self, Edit};
use crate::locks::{self, LockRef, Selection, decision_path, record_path, signature_path, wiring};
use crate::repo::Repo;
use crate::{paths, platform};
use forge_lock::store::{self as format, Damage};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

pub struct Restored {
    pub files: Vec<String>,
    /// The folder with the replaced versions, if there were any.
    pub backup: Option<PathBuf>,
    pub afterwards: Inspection,
}

pub fn restore(repo: &Repo, options: &CheckOptions, selection: &Selection) -> Result<Restored> {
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
    apply(store_edits(repo, &Inspection::while_held(repo, options, selection)?.ledger)?)?;
    let Inspection { tree, ledger, locks, .. } = Inspection::while_held(repo, options, selection)?;
    let planned = locks::restore::plan(&tree, &locks, &ledger.locks, &ledger.texts)?;
    apply(planned.iter().map(|(edit, _)| edit.clone()).collect())?;
    for (Edit { path, .. }, _) in planned.iter().filter(|(_, is_executable)| *is_executable) {
        platform::set_executable(&repo.root.join(path), true).cannot(|| format!("make {path} executable"))?;
    }
    let afterwards = Inspection::while_held(repo, options, selection)?;
    Ok(Restored { files: restored, backup: backup.exists().then_some(backup), afterwards })
}

fn store_edits(repo: &Repo, ledger: &Ledger) -> Result<Vec<Edit>> {
    let mut files: BTreeMap<String, Option<Vec<u8>>> = BTreeMap::new();
    let shadow = Shadow::of(repo);
    let original = |path: &str| -> Result<Option<Vec<u8>>> {
        let from_history = || repo.git.as_ref()?.read_from_history(path);
        Ok(ledger.anchor.file(path)?.or_else(|| shadow.read(path)).or_else(from_history))
    };
    let mut wanted: Vec<String> =
        ledger.dropped.iter().flat_map(|name| [decision_path(name), signature_path(name)]).collect();
    for (path, damage) in &ledger.store.damaged {
        match damage {
            Damage::Newer { .. } => {}
            Damage::Needs(parts) => wanted.push(record_path(parts)),
            _ => wanted.push(path.clone()),
        }
    }
    files.extend(ledger.unfaithful.iter().map(|name| (record_path(name), None)));
    let mut usurped: HashSet<String> = ledger.removed.iter().map(LockRef::id).collect();
    for (name, (decision, _)) in &ledger.unbacked {
        files.extend([(decision_path(name), None), (signature_path(name), None)]);
        usurped.extend(decision.subjects.iter().filter_map(|subject| Some(subject.successor.as_ref()?.test.clone())));
    }
    for stored in ledger.store.records.values() {
        if !ledger.trusted_records.contains(stored.identity())
            && LockRef::all_of(stored).any(|lock_ref| usurped.contains(&lock_ref.id()))
        {
            files.insert(record_path(&stored.name), None);
        } else {
            wanted.extend(locks::paths_of(stored).filter(|path| !repo.root.join(path).exists()));
        }
    }
    for path in BTreeSet::from_iter(wanted) {
        files.extend(original(&path)?.map(|bytes| (path, Some(bytes))));
    }
    // Without the decisions that retired some of a record's locks, putting the record back would revive them.
    if let Some((git, commit)) = ledger.anchor.commit.as_ref().filter(|_| !ledger.removed.is_empty()) {
        let mut lost = git.files(commit, &[format::FORGE_DIR])?;
        let needs_texts = ledger.removed.iter().any(|lock_ref| lock_ref.stored.inputs.is_some());
        let is_wanted = |dir: &str| dir != format::LOCKS_DIR && (needs_texts || dir != locks::format1::TEXT_DIR);
        lost.retain(|path| is_wanted(paths::parent(path)) && !repo.root.join(path).exists());
        files.extend(lost.iter().cloned().zip(git.read(commit, &lost)?));
    }
    let housekeeping = wiring::housekeeping()
        .filter(|edit| !repo.root.join(&edit.path).exists() && !files.contains_key(&edit.path))
        .collect::<Vec<_>>();
    Ok(files.into_iter().map(|(path, content)| Edit { path, content }).chain(housekeeping).collect())
}
