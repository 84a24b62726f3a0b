//! The findings' tests in the work: locking those that the Builder is shown, and keeping the variants from it.

use super::attack::Wave;
use super::candidate::{ProvenClaim, ProvenFile};
use super::placement::{free_path, hide_data};
use super::{Run, is_store_file};
use crate::copy::Snapshot;
use crate::error::Result;
use crate::files::Edit;
use crate::harden::gate::KnownTests;
use crate::harden::state::Proven;
use crate::harden::{test_file, withdraw};
use crate::locks::acquire::{self, Chosen};
use crate::locks::{LockRef, Project, Sealed, Store, Texts, Transaction, record_path};
use crate::paths;
use crate::report::tail;
use crate::stack::TestWish;
use crate::tree::Tree;
use std::collections::{BTreeMap, BTreeSet, HashSet};

impl Run<'_> {
    /// Adds the files to the work, without their variants. Returns how many findings that makes.
    pub(super) fn lock_findings(&mut self, wave: &Wave, files: Vec<ProvenFile>) -> Result<usize> {
        let earlier = self.state.findings.len();
        let all_shown: String = files.iter().map(|file| &*file.shown_text).collect();
        let with_variants: String = files.iter().map(|file| &*file.text).collect();
        for ProvenFile { job, sealed, text, shown_text, support, findings, .. } in files {
            let (mut shown, project) = (self.state.current.clone(), &sealed.project);
            let shown_file = Edit::write(&sealed.file, &*shown_text);
            let needs = self.needs(project, &Edit::write(&sealed.file, &*text), &support)?;
            let mut shown_support = self.support_for(&self.work.sync(&shown)?, project, &shown_file, &support)?;
            hide_data(&mut shown_support, &shown_text, &all_shown, &with_variants);
            let files = self.add_test_file(&mut shown, project, &sealed.file, &shown_text, &shown_support)?;
            let hidden = self.add_test_file(&mut shown.clone(), project, &sealed.file, &text, &support)?;
            self.state.current = shown;
            for ProvenClaim { claim, share, proof, variants_were_shown } in findings {
                self.say(&format!("round {}: proven, {}: {}", wave.round, claim.severity.as_str(), claim.title));
                let ids = |names: &[String]| names.iter().map(|name| format!("{}::{name}", sealed.file)).collect();
                self.state.findings.push(Proven {
                    number: self.state.findings.len() + 1,
                    round: wave.round,
                    lane: wave.jobs[job].name.clone(),
                    attacked: wave.jobs[job].project.dir.clone(),
                    stack: project.stack.name().to_owned(),
                    project: project.dir.clone(),
                    test_file: sealed.file.clone(),
                    tests: ids(&share.shown),
                    variants: ids(&share.variants),
                    failure: self.isolation.redact(&self.excerpt(&proof.failure)),
                    ends_the_run: proof.ends_the_run,
                    runner_args: proof.runner_args,
                    files: files.clone(),
                    needs: needs.clone(),
                    hidden: hidden.clone(),
                    variants_were_shown,
                    claim,
                    ..Proven::default()
                });
            }
        }
        if self.state.findings.len() > earlier {
            self.lock_anew()?;
        }
        Ok(self.state.findings.len() - earlier)
    }

    /// The paths of `support`, and of the files that other findings brought and that the test file uses too.
    fn needs(&self, project: &Project, file: &Edit, support: &[Edit]) -> Result<Vec<String>> {
        let mut brought: BTreeMap<&str, Edit> = BTreeMap::new();
        for finding in &self.state.findings {
            for it in finding.files.iter().chain(&finding.hidden).filter(|it| finding.needs.contains(&it.path)) {
                brought
                    .insert(&it.path, Edit { path: it.path.clone(), content: self.blobs.get_some(it.after.as_ref())? });
            }
        }
        let mut needs = support.to_vec();
        if !brought.is_empty() {
            let (tree, all) = (self.work.sync(&self.without_findings(&self.state.current))?, brought.into_values());
            needs.extend(self.support_for(&tree, project, file, &Vec::from_iter(all.chain(support.to_vec())))?);
        }
        Ok(Vec::from_iter(needs.into_iter().map(|it| it.path).collect::<BTreeSet<_>>()))
    }

    /// The start of a failure, which says what went wrong, with repository paths.
    fn excerpt(&self, failure: &str) -> String {
        let failure = failure.replace(&format!("{}/", self.work.root.display()), "");
        tail(&failure.lines().take(30).collect::<Vec<_>>().join("\n"), 30)
    }

    /// A new data file or helper may be a change to the lock of an earlier finding, so all of them are taken again.
    fn lock_anew(&mut self) -> Result<()> {
        let snapshot = self.without_own_locks(&self.state.current);
        let tree = self.work.sync(&snapshot)?;
        let mut files: BTreeMap<&str, Chosen> = BTreeMap::new();
        for finding in &self.state.findings {
            for (file, name) in finding.tests.iter().filter_map(|id| id.split_once("::")) {
                if !files.contains_key(file) {
                    files.insert(
                        file,
                        Chosen { sealed: Sealed::new(&tree, &finding.project()?, file)?, names: Vec::new() },
                    );
                }
                files.entry(file).and_modify(|chosen| chosen.names.push(name.to_owned()));
            }
        }
        let store = Store::load(&self.work.root)?;
        let (chosen, mut transaction) = (Vec::from_iter(files.into_values()), Transaction::on(&store)?);
        acquire::record(&tree, &chosen, &HashSet::new(), &Vec::from_iter(store.locks()), &mut transaction)?;
        transaction.commit(&self.work.root)?;
        self.store = Store::load(&self.work.root)?;
        self.state.current = self.work.capture(&snapshot)?;
        self.results = None;
        Ok(())
    }

    /// The locked text of the older locks is the user's tree, where they held when the run began.
    pub(super) fn texts(&self) -> Texts {
        Texts::default().starting_with(&Tree::open(&self.work.origin.root))
    }

    /// The locks that the user's tree had.
    pub(super) fn older_locks(&self) -> Vec<LockRef> {
        self.store
            .locks()
            .filter(|lock| self.state.checkpoint.0.contains_key(&record_path(&lock.stored.name)))
            .collect()
    }

    fn without_own_locks(&self, snapshot: &Snapshot) -> Snapshot {
        let mut snapshot = snapshot.clone();
        snapshot.0.retain(|path, _| !is_store_file(path) || self.state.checkpoint.0.contains_key(path));
        snapshot
    }

    /// `work` with each finding's file as its Breaker wrote it, and so without this run's locks.
    pub(super) fn with_variants(&self, work: &Snapshot) -> Snapshot {
        let mut snapshot = self.without_own_locks(work);
        snapshot.apply(self.state.findings.iter().flat_map(|finding| &finding.hidden));
        snapshot
    }

    /// `work` without anything that came with a finding.
    pub(super) fn without_findings(&self, work: &Snapshot) -> Snapshot {
        let mut snapshot = self.without_own_locks(work);
        self.take_out(&mut snapshot, self.state.findings.iter().rev());
        snapshot
    }

    /// Takes the files of `findings` out of `snapshot`, with their locks and the lines that declare them.
    pub(super) fn take_out<'f>(&self, snapshot: &mut Snapshot, findings: impl Iterator<Item = &'f Proven>) {
        let gone: Vec<&Proven> = findings.collect();
        let others = || self.state.findings.iter().filter(|it| gone.iter().all(|gone| gone.number != it.number));
        for finding in &gone {
            self.take_out_locks(snapshot, &finding.test_file);
            for file in finding.files.iter().filter(|file| others().all(|other| !other.needs.contains(&file.path))) {
                let texts = [snapshot.0.get(&file.path), file.before.as_ref(), file.after.as_ref()];
                let rest = match texts.map(|entry| Some((self.blobs.get(entry?).ok()?, entry?.kind))) {
                    _ if texts[0] == texts[2] => file.before.clone(),
                    [Some((now, kind)), Some((before, _)), Some((after, _))] => {
                        let rest = withdraw::declaration(now, &before, &after, paths::file_name(&finding.test_file));
                        self.blobs.put(&rest, kind).ok()
                    }
                    _ => None,
                };
                snapshot.set(&file.path, rest);
            }
        }
    }

    pub(super) fn take_out_locks(&self, snapshot: &mut Snapshot, test_file: &str) {
        let records = self.store.locks().filter(|lock| lock.record().file == test_file);
        records.for_each(|lock| snapshot.set(&record_path(&lock.stored.name), None));
    }

    /// The locked tests and the findings' variants, which `snapshot` holds.
    pub(super) fn known_tests(&self, snapshot: &Snapshot) -> Result<KnownTests> {
        let tree = self.work.sync(snapshot)?;
        let mut known = KnownTests::locked(&tree, &self.locks_in_play());
        for finding in self.state.findings.iter().filter(|finding| !finding.variants.is_empty()) {
            let sealed = Sealed::new(&tree, &finding.project()?, &finding.test_file)?;
            sealed.seal.tests.iter().for_each(|test| _ = known.add(&sealed, test));
        }
        Ok(known)
    }

    /// The numbers of the findings among `passing` whose variants fail on `work`, each with how many of them do.
    pub(super) fn fixed_too_narrowly(&self, work: &Snapshot, passing: &[&Proven]) -> Result<BTreeMap<usize, usize>> {
        // A test that needs more arguments for the runner has passed without them so far, so it runs again too.
        let to_run = |finding: &Proven| {
            let shown = finding.tests.iter().filter(|_| !finding.runner_args.is_empty());
            shown.chain(&finding.variants).cloned().collect::<Vec<String>>()
        };
        let mut groups: BTreeMap<(&str, &[String]), Vec<&Proven>> = BTreeMap::new();
        for finding in passing.iter().filter(|finding| !to_run(finding).is_empty()) {
            groups.entry((&finding.test_file, &finding.runner_args)).or_default().push(finding);
        }
        let (snapshot, mut narrow) = (self.with_variants(work), BTreeMap::new());
        for ((file, args), findings) in groups {
            self.progress.update(&format!("round {}: running the hidden variants in {file}", self.round()));
            let sealed = Sealed::new(&self.work.sync(&snapshot)?, &findings[0].project()?, file)?;
            let ids: BTreeSet<String> = findings.iter().flat_map(|finding| to_run(finding)).collect();
            let tests: Vec<_> = sealed.seal.tests.iter().filter(|test| ids.contains(&sealed.id(test))).collect();
            let passes = self.gate().passes(&snapshot, &sealed, &tests, args)?;
            let passed: HashSet<String> =
                tests.iter().zip(passes).filter(|(_, it)| *it).map(|(it, _)| sealed.id(it)).collect();
            let failing = |finding: &Proven| to_run(finding).iter().filter(|id| !passed.contains(*id)).count();
            narrow.extend(findings.iter().map(|it| (it.number, failing(it))).filter(|(_, failing)| *failing > 0));
        }
        Ok(narrow)
    }

    /// Puts the variants into the work for good.
    pub(super) fn reveal_variants(&mut self) -> Result<()> {
        let mut any = false;
        while let Some(first) = self.state.findings.iter().find(|finding| !finding.hidden.is_empty()).cloned() {
            let (project, file) = (first.project()?, &first.test_file);
            let is_as_it_was = |it: &crate::copy::Difference| {
                // Another finding's variants may have brought the same data.
                [it.before.as_ref(), it.after.as_ref()].contains(&self.state.current.0.get(&it.path))
            };
            let mut work = self.state.current.clone();
            let (files, moved) = match first.hidden.iter().all(is_as_it_was) {
                true => (first.hidden.clone(), None),
                false => self.variants_apart(&mut work, &project, file).map(|(files, ids)| (files, Some(ids)))?,
            };
            work.apply(&files);
            for finding in self.state.findings.iter_mut().filter(|finding| finding.test_file == *file) {
                for id in &mut finding.variants {
                    *id =
                        moved.as_ref().and_then(|moved: &BTreeMap<String, String>| moved.get(id)).unwrap_or(id).clone();
                }
                finding.tests.extend(finding.variants.clone());
                finding.files.extend(files.iter().filter(|it| it.before.is_none()).cloned());
                finding.hidden.clear();
            }
            (self.state.current, any) = (work, true);
        }
        if any { self.lock_anew() } else { Ok(()) }
    }

    /// The Builder has added to `file`, so its variants get a file of their own. Returns that, and their new ids.
    fn variants_apart(
        &self,
        work: &mut Snapshot,
        project: &Project,
        file: &str,
    ) -> Result<(Vec<crate::copy::Difference>, BTreeMap<String, String>)> {
        let whole = self.with_variants(work);
        let sealed = Sealed::new(&self.work.sync(&whole)?, project, file)?;
        let findings = || self.state.findings.iter().filter(|finding| finding.test_file == file);
        let ids: Vec<&String> = findings().flat_map(|finding| &finding.variants).collect();
        let text = test_file::retain(&sealed, &whole.text(file, &self.blobs)?, |name| {
            ids.contains(&&format!("{file}::{name}"))
        });
        let tree = self.work.sync(work)?;
        let wish = TestWish { slug: "", round: self.round(), dir: Some(paths::parent(file)), subject: None };
        let path = free_path(&tree, project, "variants", wish)?;
        let renamed = project.stack.rename_clashes(&tree, &path, &text)?;
        let data = findings().flat_map(|finding| &finding.hidden).filter(|it| !work.0.contains_key(&it.path));
        let data = data.map(|it| Ok(Edit { path: it.path.clone(), content: self.blobs.get_some(it.after.as_ref())? }));
        let data: Vec<Edit> = data.collect::<Result<_>>()?;
        let new_id = |id: &&String| {
            let name = id.split_once("::").map_or("", |(_, name)| name);
            let name = renamed.names.iter().find(|(old, _)| old == name).map_or(name, |(_, new)| new);
            ((*id).clone(), format!("{path}::{name}"))
        };
        Ok((self.add_test_file(work, project, &path, &renamed.text, &data)?, ids.iter().map(new_id).collect()))
    }
}
