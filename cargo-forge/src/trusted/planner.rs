//! Finds the files to which a change has added something that one group of locks loads, and takes that out.

use super::additions::{self, Source};
use super::plan::{Group, addition};
use crate::config::Config;
use crate::error::Result;
use crate::files::Edit;
use crate::locks::{Follower, LockRef, Project, Sealed};
use crate::paths;
use crate::roles::{self, Language, Role, Roles};
use crate::seal::compare::{Implementation, Undo};
use crate::seal::{Doubt, Excerpt, Part, PartKind};
use crate::tree::{Trace, Tree};
use crate::trust::Inspection;
use forge_lock::store::{BY_CONTENT, FORGE_DIR};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

pub struct Planner<'a> {
    pub inspection: &'a Inspection,
    pub trusted: &'a Tree,
    /// Each lock, and the one that it was followed from.
    pub locks: &'a [(LockRef, LockRef)],
}

#[derive(PartialEq, Eq)]
enum Side {
    Test,
    /// A new file with a helper's name. It is on the test side if the trusted tests would take it for that helper.
    Namesake,
}

/// What the locks of one test file make of its present parts.
#[derive(Default)]
struct Reached {
    file: String,
    /// Every path that sealing read or looked for.
    paths: HashSet<String>,
    /// The same, for the trusted text.
    paths_before: HashSet<String>,
    kept: Vec<Arc<Part>>,
    added: Vec<Arc<Part>>,
    sealed_before: Vec<Arc<Part>>,
    undo: Vec<Undo>,
    origins: Vec<(String, String)>,
    reads_unknown_files: bool,
}

impl Planner<'_> {
    pub fn plan(&self, group: &mut Group) -> Result<()> {
        let (tree, project) = (&self.inspection.tree, Project::of(self.locks[0].0.record())?);
        let changed = self.changed_files(&project)?;
        if changed.is_empty() && !group.is_followed {
            return Ok(());
        }
        let mut by_file: BTreeMap<&str, Vec<(LockRef, LockRef)>> = BTreeMap::new();
        self.locks.iter().for_each(|pair| by_file.entry(&pair.0.record().file).or_default().push(pair.clone()));
        let settings = self
            .inspection
            .ledger
            .locks
            .iter()
            .filter(|lock_ref| !lock_ref.is_test() && project.owns(lock_ref.record()));
        by_file.insert(
            "",
            self.inspection
                .ledger
                .with_origins(settings)
                .map(|(lock_ref, origin)| (lock_ref.clone(), origin))
                .collect(),
        );
        let reached: Vec<Reached> = by_file
            .par_iter()
            .map(|(file, locks)| self.reached(&project, file, locks, &changed))
            .collect::<Result<_>>()?;

        let is_loaded_by = |file: &String, it: &Reached| match &*it.file {
            // The settings also look into files that no run of locked tests loads.
            "" => {
                roles::is_loaded_unasked(&project.dir, file)
                    || self.is_the_runner(&project, file)
                    || it.paths.contains(file)
                        && !project.stack.is_loaded_only_for_its_tests(tree, &project.dir, file).unwrap_or(false)
                        && (Language::of(file) != Some(Language::Ruby) || it.kept.iter().any(|part| part.file == *file))
            }
            _ => {
                it.paths.contains(file)
                    || it.reads_unknown_files && Language::of(file).is_none() && self.trusted.is_file(file)
            }
        };
        let is_loaded = |(file, side): &(&String, &Side)| {
            reached.iter().any(|it| is_loaded_by(file, it) && (**side == Side::Test || it.paths_before.contains(*file)))
        };
        let mut files: BTreeSet<&String> = changed.iter().filter(is_loaded).map(|(file, _)| file).collect();
        files.extend(reached.iter().flat_map(|it| &it.undo).map(|undo| &undo.file));
        let is_waived = |edit: &Edit| self.inspection.ledger.waived.contains(&addition(tree, edit).identity());
        group.edits = self.edits(&project, &files, &reached, false)?;
        let waived: Vec<Edit> = group.edits.extract_if(.., |edit| is_waived(edit)).collect();
        files.retain(|file| waived.iter().all(|edit| edit.path != **file));
        group.fewer_edits = self.edits(&project, &files, &reached, true)?;
        group.reverts = self.reverts(&files, &reached, &group.fewer_edits)?;
        let loading: Vec<&Reached> =
            reached.iter().filter(|it| group.edits.iter().any(|edit| is_loaded_by(&edit.path, it))).collect();
        let is_everywhere = loading.iter().any(|it| it.file.is_empty());
        group.affected =
            if is_everywhere { reached.iter().collect() } else { loading }.iter().map(|it| it.file.clone()).collect();
        Ok(())
    }

    /// A Rust file may hold the implementation too, and a new file may hold what was moved: those get their `edits`.
    fn reverts(&self, files: &BTreeSet<&String>, reached: &[Reached], edits: &[Edit]) -> Result<Vec<Edit>> {
        let needed: HashSet<&String> = reached.iter().flat_map(|it| &it.kept).map(|part| &part.file).collect();
        let mut reverts = Vec::new();
        for file in files {
            let old = self.trusted.bytes(file)?.map(|bytes| bytes.to_vec());
            if Language::of(file) == Some(Language::Rust) || old.is_none() && needed.contains(file) {
                reverts.extend(edits.iter().find(|edit| edit.path == **file).cloned());
            } else {
                reverts.push(Edit { path: (*file).clone(), content: old });
            }
        }
        Ok(reverts)
    }

    /// The files that differ from the trusted ones, and that may be on the test side.
    fn changed_files(&self, project: &Project) -> Result<BTreeMap<String, Side>> {
        let (tree, roles) = (&self.inspection.tree, Roles::of_tree(&self.inspection.tree)?);
        let all = self.inspection.ledger.locks.chunk_by(|a, b| Arc::ptr_eq(&a.stored, &b.stored));
        let parts = all.filter(|locks| project.owns(locks[0].record())).flat_map(|locks| &locks[0].record().parts);
        let sealed: HashSet<&str> = parts
            .filter(|part| !matches!(part.kind, PartKind::Setting | PartKind::Adapter | PartKind::Placement))
            .map(|part| &*part.file)
            .collect();
        let helpers: HashSet<&str> = sealed
            .iter()
            .map(|file| paths::file_name(file))
            .filter(|name| !name.starts_with("__") && !name.starts_with("index."))
            .collect();
        let mut changed = BTreeMap::new();
        for file in self.trusted.overlaid().filter(|file| paths::below(FORGE_DIR, file).is_none()) {
            let may_shadow = || {
                helpers.contains(paths::file_name(file))
                    && !self.trusted.is_file(file)
                    && Language::of(file) != Some(Language::Go)
            };
            let is_test_side = roles.within(&project.dir, file) == Role::Test
                || sealed.contains(&**file)
                || roles::is_loaded_unasked(&project.dir, file)
                || self.is_the_runner(project, file);
            // Rust runs nothing when it loads a test, and its names are resolved when it is sealed.
            let is_code_of_rust = Language::of(file) == Some(Language::Rust)
                && !roles::in_test_folder(paths::parent(paths::parent(file)));
            if (is_test_side || may_shadow())
                && !is_code_of_rust
                && tree.bytes(file).ok() != self.trusted.bytes(file).ok()
            {
                changed.insert(file.clone(), if is_test_side { Side::Test } else { Side::Namesake });
            }
        }
        Ok(changed)
    }

    /// Whether config has the runner started through `file`.
    fn is_the_runner(&self, project: &Project, file: &str) -> bool {
        let config = Config::load(&self.inspection.tree).unwrap_or_default();
        let words = config.runner.get(project.stack.name()).into_iter().flat_map(|runner| &runner.command);
        words.into_iter().any(|word| paths::join(&project.dir, word) == file) && self.trusted.is_file(file)
    }

    fn reached(
        &self,
        project: &Project,
        file: &str,
        locks: &[(LockRef, LockRef)],
        changed: &BTreeMap<String, Side>,
    ) -> Result<Reached> {
        let Inspection { tree, ledger, .. } = self.inspection;
        let sealed = Sealed::new(tree, project, file)?;
        let paths = |it: &Sealed| -> HashSet<String> {
            Trace::inputs([&it.trace]).into_iter().map(|input| input.path().to_owned()).collect()
        };
        let mut reached = Reached { file: file.to_owned(), paths: paths(&sealed), ..Reached::default() };
        let old_files: BTreeSet<&str> = locks.iter().map(|(_, origin)| &*origin.record().file).collect();
        for old in old_files.into_iter().filter(|_| changed.keys().any(|file| reached.paths.contains(file))) {
            let Ok(before) = Sealed::new(self.trusted, project, old) else { continue };
            reached.paths_before.extend(paths(&before));
            let tests = locks.iter().filter_map(|(_, origin)| before.test(&origin.lock().name));
            let mut seen = HashSet::new();
            for test in tests {
                let data = if seen.insert(Arc::as_ptr(&test.data)) { test.data.parts() } else { &[] };
                reached.sealed_before.extend(test.parts.iter().chain(data).cloned());
            }
            reached.sealed_before.extend(before.seal.shared.iter().cloned());
        }
        let known: HashSet<_> = reached.sealed_before.iter().map(|part| (part.key(), part.digest)).collect();
        for (lock_ref, origin) in locks {
            let Some(test) = sealed.test(&lock_ref.lock().name) else { continue };
            let follower = Follower { tree, texts: &ledger.texts };
            let is_followed = !Arc::ptr_eq(&lock_ref.stored, &origin.stored);
            let followed =
                is_followed.then(|| follower.follow_to_test(origin, &sealed, &test.name)).flatten().unwrap_or_default();
            let locked: HashSet<_> = lock_ref.record().parts_of(lock_ref.lock()).map(|part| part.key()).collect();
            for part in sealed.parts_of(test) {
                let is_new = !locked.contains(&part.key()) && part.free_to_add
                    || followed.gained.iter().any(|it| Arc::ptr_eq(it, part));
                let is_added = is_new && !known.contains(&(part.key(), part.digest));
                if is_added { &mut reached.added } else { &mut reached.kept }.push(Arc::clone(part));
            }
            reached.reads_unknown_files |= test.doubts.contains(&Doubt::UnknownPath);
            reached.undo.extend(followed.undo);
            reached.origins.extend(
                followed.origins.into_iter().flat_map(|(new, old)| old.into_iter().map(move |old| (new.clone(), old))),
            );
        }
        Ok(reached)
    }

    fn edits(
        &self,
        project: &Project,
        files: &BTreeSet<&String>,
        reached: &[Reached],
        is_lenient: bool,
    ) -> Result<Vec<Edit>> {
        let tree = &self.inspection.tree;
        let by_file = |parts: fn(&Reached) -> &Vec<Arc<Part>>| {
            let mut by_file: HashMap<&str, Vec<&Part>> = HashMap::new();
            reached.iter().flat_map(parts).for_each(|part| by_file.entry(&part.file).or_default().push(part));
            by_file
        };
        let (kept, added, before) = (by_file(|it| &it.kept), by_file(|it| &it.added), by_file(|it| &it.sealed_before));
        let (mut edits, mut sources) = (Vec::new(), Vec::new());
        for file in files {
            let [own, gained, sealed_before] =
                [&kept, &added, &before].map(|parts| parts.get(file.as_str()).map_or(&[][..], Vec::as_slice));
            let undo: Vec<&Undo> = reached.iter().flat_map(|it| &it.undo).filter(|undo| undo.file == **file).collect();
            let is_whole = |part: &&Part| part.kind == PartKind::Data && matches!(&*part.name, "" | BY_CONTENT);
            let is_code = Language::of(file).is_some()
                && !own.iter().chain(gained).any(is_whole)
                && !self.is_the_runner(project, file);
            let old = self.trusted.bytes(file)?.map(|bytes| bytes.to_vec());
            let holds_a_moved_test = || {
                reached
                    .iter()
                    .flat_map(|it| &it.origins)
                    .any(|(new, _)| paths::below(paths::parent(file), new).is_some())
            };
            let is_a_package = paths::file_name(file) == "__init__.py" && (is_lenient || holds_a_moved_test());
            if !is_code {
                let has_entries =
                    gained.iter().any(|part| matches!(part.excerpt, Excerpt::Source { .. }) && !is_whole(part))
                        || paths::extension(file).starts_with("snap")
                        || paths::extension(file) == "ambr";
                match undo.first() {
                    Some(undo) => edits.push(Edit::write(*file, &*undo.text)),
                    None if own.is_empty() && !has_entries => edits.push(Edit { path: (*file).clone(), content: old }),
                    None => {}
                }
            } else if old.is_none()
                && own.is_empty()
                && !is_a_package
                && !matches!(Language::of(file), Some(Language::Go | Language::Rust))
            {
                edits.push(Edit::remove(*file));
            } else if let Some(text) = tree.text(file)? {
                let origins =
                    reached.iter().flat_map(|it| &it.origins).filter(|(new, _)| new == *file).map(|(_, old)| old);
                let olds = BTreeSet::from_iter(origins.chain([*file])).into_iter();
                let olds = olds.filter_map(|old| Some((old.clone(), self.trusted.text(old).ok()??))).collect();
                sources.push(Source { file, text, olds, kept: own, sealed_before, added: gained, undo });
            }
        }
        let implementation = Implementation { before: self.trusted, now: tree, project: &project.dir };
        let setting = additions::Setting {
            implementation,
            needed_files: kept.keys().copied().collect(),
            runs_every_test: project.stack.runs_whole_files(),
            is_lenient,
        };
        edits.extend(additions::take_out(&sources, &setting));
        edits.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(edits)
    }
}
