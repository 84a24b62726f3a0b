//! What Breakers are shown: the work without its tests, and the change under attack.

use super::{Run, is_store_file};
use crate::audit::{self, source};
use crate::copy::{self, Difference, Snapshot};
use crate::error::Result;
use crate::files::Edit;
use crate::harden::patch;
use crate::locks::projects::Survey;
use crate::paths;
use crate::report::Place;
use crate::roles::{Role, Roles};
use crate::tree::Tree;
use std::ops::RangeInclusive;

pub(super) struct View {
    pub snapshot: Snapshot,
    /// Every changed file that is no test, a line each.
    pub files: Vec<String>,
    pub diff: String,
    pub changed: Vec<(String, RangeInclusive<usize>)>,
    /// Where the change may fit its tests and nothing else, a line each. They do not quote the tests.
    pub narrow_fixes: Vec<String>,
}

impl Run<'_> {
    /// How `work` differs from the base, without what the run itself has added in order to test it.
    pub(super) fn change(&self, work: &Snapshot) -> Vec<Difference> {
        let state = &self.state;
        let mut own = self.without_findings(work);
        for wired in state.wiring.iter().filter(|file| own.0.get(&file.path) == file.after.as_ref()).collect::<Vec<_>>()
        {
            own.set(&wired.path, wired.before.clone());
        }
        let mut differences = state.base.differences(&own);
        differences.retain(|file| !file.path.starts_with(".forge/"));
        differences
    }

    /// `tree` holds `work`.
    pub(super) fn view(&self, tree: &Tree, work: &Snapshot) -> Result<View> {
        let roles = Roles::new(&self.repo.root, &self.config)?;
        let mut differences = self.change(work);
        differences.retain(|file| roles.of(&file.path) != Role::Test);
        let mut files = patch::changed_files(&differences, &self.blobs)?;
        // A long change is cut short, and should lose its prose and data first.
        files.sort_by_key(|file| {
            (source::language_of(&file.path).is_none(), roles.of(&file.path) != Role::Implementation)
        });
        let advice = audit::audit(tree, &files, &Vec::from_iter(self.store.locks()), &self.config)?;
        let lead = |place: Place| {
            format!(
                "- {}:{} acts only on one exact value. Try the values near it.\n",
                place.file,
                place.line.unwrap_or(1)
            )
        };
        let mut view = View {
            narrow_fixes: advice
                .into_iter()
                .filter(audit::is_a_lead)
                .filter_map(|finding| finding.place.map(lead))
                .collect(),
            snapshot: self.without_tests(tree, work.clone())?,
            files: Vec::new(),
            diff: String::new(),
            changed: Vec::new(),
        };
        for file in files {
            view.files.push(file.path.clone());
            let is_generated =
                copy::is_a_lock_file(&file.path) || file.path.ends_with(".lock") || file.path.contains("-lock.");
            let is_code = source::language_of(&file.path).is_some();
            if is_generated || (crate::secrets::looks_secret(&file.path) && !is_code) {
                continue;
            }
            let [before, after] =
                [file.before, file.after].map(|text| Some(source::without_inline_tests(&file.path, text?)));
            view.diff += &audit::masked(&patch::file_patch(&file.path, before.as_deref(), after.as_deref()));
            if is_code && roles.of(&file.path) == Role::Implementation {
                view.changed.extend(file.added.iter().map(|lines| (file.path.clone(), lines.start + 1..=lines.end)));
            }
        }
        Ok(view)
    }

    fn without_tests(&self, tree: &Tree, mut snapshot: Snapshot) -> Result<Snapshot> {
        // The skill would have a Breaker prove, fix and verify, none of which is its part.
        let is_the_skill = |path: &str| path.starts_with('.') && path.contains("/skills/cargo-forge/");
        snapshot.0.retain(|path, _| !is_store_file(path) && !path.ends_with(".snap") && !is_the_skill(path));
        let mut hidden: Vec<Edit> = Vec::new();
        for project in Survey::of(tree)?.projects {
            let is_its_own =
                |file: &&String| paths::below(&project.dir, file).is_some() && !file.starts_with(".forge/");
            for file in snapshot.0.keys().filter(is_its_own) {
                // A file that does not parse has no test that could be told from the rest.
                hidden.extend(project.stack.hide_tests(tree, &project.dir, file).ok().flatten());
            }
        }
        snapshot.edit(&hidden, &self.blobs)?;
        Ok(snapshot)
    }
}
