//! What a change adds on the test side, and which locked tests that can reach.

use super::planner::Planner;
use crate::error::{Exit, Result};
use crate::files::Edit;
use crate::locks::{LockRef, Project, Version};
use crate::report::{Finding, Place, unified_diff};
use crate::seal::PartKind;
use crate::tree::Tree;
use crate::trust::Inspection;
use forge_lock::Hasher;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

pub struct Plan {
    /// Those of the commit that the change is measured from come first.
    pub(super) groups: Vec<Group>,
}

/// The locks of one project that were trusted with one version of the files.
#[derive(Default)]
pub(super) struct Group {
    pub locks: Vec<LockRef>,
    /// The edits that remove the additions.
    pub edits: Vec<Edit>,
    /// Milder edits, for when the tests do not load after those.
    pub fewer_edits: Vec<Edit>,
    /// The edits that restore whole files to their trusted text, where that is possible. They rewrite no code.
    pub reverts: Vec<Edit>,
    /// Some lock is not the one that was trusted, so the old text may not fit the present code.
    pub is_followed: bool,
    /// The test files that load what is edited.
    pub affected: HashSet<String>,
}

impl Plan {
    pub fn of(inspection: &Inspection, locks: &[LockRef]) -> Result<Self> {
        let Inspection { tree, ledger, .. } = inspection;
        let mut by_version: BTreeMap<_, Vec<(LockRef, LockRef)>> = BTreeMap::new();
        let mut versions: HashMap<String, Option<Arc<Version>>> = HashMap::new();
        for (lock_ref, origin) in ledger.with_origins(locks.iter().filter(|lock_ref| lock_ref.is_test())) {
            let version =
                versions.entry(origin.stored.name.clone()).or_insert_with(|| ledger.trusted_version(tree, &origin));
            let key = (
                !ledger.is_committed(&origin),
                version.as_ref().map(|it| Arc::as_ptr(it).addr()),
                lock_ref.project_key(),
            );
            by_version.entry(key).or_default().push((lock_ref.clone(), origin));
        }
        let group = |locks: Vec<(LockRef, LockRef)>| {
            let mut group = Group {
                locks: locks.iter().map(|(lock_ref, _)| lock_ref.clone()).collect(),
                is_followed: locks.iter().any(|(lock_ref, origin)| !Arc::ptr_eq(&lock_ref.stored, &origin.stored)),
                ..Group::default()
            };
            if let Some(version) = &versions[&locks[0].1.stored.name] {
                Planner { inspection, trusted: &version.tree, locks: &locks }.plan(&mut group)?;
            }
            Ok(group)
        };
        Ok(Self { groups: by_version.into_values().map(group).collect::<Result<_>>()? })
    }

    /// `locks` in as few runs as keep each test from sharing a process with anything newer than it that is not in doubt.
    pub(super) fn batches(&self, locks: &[LockRef]) -> Vec<Vec<LockRef>> {
        let mut batches: Vec<Vec<LockRef>> = vec![Vec::new()];
        let mut classes: HashMap<_, Vec<(usize, bool)>> = HashMap::new();
        for (number, group) in self.groups.iter().enumerate() {
            for lock_ref in &group.locks {
                let file = &*lock_ref.record().file;
                let process = Project::of(lock_ref.record()).map_or("", |project| project.stack.process_of(file));
                let (known, class) = (
                    classes.entry((lock_ref.project_key(), process)).or_default(),
                    (number, group.affects(lock_ref, false)),
                );
                known.extend((!known.contains(&class)).then_some(class));
                let at = known.iter().position(|other| *other == class).unwrap_or(0);
                batches.resize(batches.len().max(at + 1), Vec::new());
                batches[at].push(lock_ref.clone());
            }
        }
        if batches.len() == 1 { vec![locks.to_vec()] } else { batches }
    }

    /// A finding for each file with additions, which a person can waive.
    pub fn additions(&self, tree: &Tree) -> Vec<Finding> {
        let edits: BTreeMap<_, _> =
            self.groups.iter().flat_map(|group| &group.edits).map(|edit| ((&edit.path, &edit.content), edit)).collect();
        edits.into_values().map(|edit| addition(tree, edit)).collect()
    }
}

pub(super) fn addition(tree: &Tree, edit: &Edit) -> Finding {
    let now = tree.bytes(&edit.path).ok().flatten().unwrap_or_default();
    let texts = [edit.content.as_deref().unwrap_or_default(), &now].map(String::from_utf8_lossy);
    let diff = unified_diff(&texts[0], &texts[1]);
    let lines: String = diff.lines().filter(|line| line.starts_with(['+', '-'])).collect();
    let fingerprint = Some(Hasher::new().field("addition").field(&edit.path).field(lines).finish());
    let finding = Finding::new(
        "trusted/addition",
        Exit::Tampered,
        format!("locked tests may come to depend on what is new in {}", edit.path),
    );
    let is_shown = !tree.checkout().is_private(&edit.path, PartKind::Data) && !diff.contains('\0');
    Finding { fingerprint, diff: is_shown.then_some(diff), ..finding.at(Place::file(&edit.path)) }
}

impl Group {
    /// Under a command of the user's own, any test may load any file.
    pub fn affects(&self, lock_ref: &LockRef, loads_everything: bool) -> bool {
        self.affected.contains(&lock_ref.record().file) || loads_everything && !self.edits.is_empty()
    }

    pub fn diff(&self, tree: &Tree, edits: &[Edit]) -> String {
        edits.iter().filter_map(|edit| addition(tree, edit).diff).collect()
    }
}
