//! Takes one test file, with all the claims that name it, through the proof gate.

use super::Run;
use super::assign::{self, Share};
use super::attack::Wave;
use super::placement::free_path;
use crate::copy::Snapshot;
use crate::error::Result;
use crate::files::Edit;
use crate::harden::gate::{self, Gate, Judgement, KnownTests, OrRefused, Proof, Refusal};
use crate::harden::lane::{Hypothesis, Layout};
use crate::harden::test_file;
use crate::locks::{self, Project, Sealed};
use crate::paths;
use crate::report::some_of;
use crate::seal::SealedTest;
use crate::stack::{Renamed, TestWish};
use std::collections::BTreeMap;
use std::time::Duration;

/// For another look at a test that has used up the whole time limit once.
const SHORT_TIME_LIMIT: Duration = Duration::from_secs(20);

pub(super) struct ProvenClaim {
    pub claim: Hypothesis,
    pub share: Share,
    pub proof: Proof,
    pub variants_were_shown: bool,
}

/// A test file that holds nothing but the tests of its findings.
pub(super) struct ProvenFile {
    pub job: usize,
    /// Where its Breaker wrote it.
    pub written_at: Option<String>,
    pub sealed: Sealed,
    pub text: String,
    /// The same without the variants.
    pub shown_text: String,
    /// Its data files and helpers.
    pub support: Vec<Edit>,
    pub findings: Vec<ProvenClaim>,
}

/// What was proven, what was turned away, and what else the Breaker should hear.
pub(super) type Verdicts = (Vec<ProvenFile>, Vec<(Hypothesis, Refusal)>, Vec<String>);

pub(super) struct Candidate<'a> {
    pub run: &'a Run<'a>,
    pub wave: &'a Wave,
    pub job: usize,
    /// The work that the file would join.
    pub base: Snapshot,
    pub known: KnownTests,
}

/// A test file in its place.
struct Draft {
    snapshot: Snapshot,
    sealed: Sealed,
    text: String,
    support: Vec<Edit>,
}

impl ProvenFile {
    pub fn ends_the_run(&self) -> bool {
        self.findings.iter().any(|finding| finding.proof.ends_the_run)
    }

    pub fn version(&self) -> String {
        format!("{}\0{}", self.sealed.file, self.text)
    }

    pub fn make_known(&self, known: &mut KnownTests) {
        self.sealed.seal.tests.iter().for_each(|test| _ = known.add(&self.sealed, test));
    }

    /// Its claims, as if they had been made with the file of `newer`.
    pub fn claims_with_text<'a>(&'a self, newer: &'a Hypothesis) -> impl Iterator<Item = Hypothesis> + 'a {
        self.findings.iter().map(|ProvenClaim { claim, share, .. }| Hypothesis {
            test: newer.test.clone(),
            layout: Layout { tests: share.shown.clone(), variants: share.variants.clone(), ..newer.layout.clone() },
            ..claim.clone()
        })
    }
}

impl Candidate<'_> {
    pub fn prove(mut self, claims: Vec<Hypothesis>) -> Result<Verdicts> {
        let (draft, named) = match self.first_draft(&claims)? {
            Ok(found) => found,
            Err(refusal) => {
                return Ok((Vec::new(), claims.into_iter().map(|it| (it, refusal.clone())).collect(), Vec::new()));
            }
        };
        let shares = assign::shares(&draft.sealed, &named);
        let mut judgements = self.judge(&draft)?;
        self.refuse_those_that_need_more(&draft, &claims[0], &mut judgements)?;
        let verdicts = judgements.iter().map(|(name, judgement)| match judgement {
            Ok(proof) => format!("{name} is proven: {}\n\n", proof.failure),
            Err(refusal) => format!("{name} is turned away: {refusal}\n\n"),
        });
        let verdicts: String = verdicts.collect();
        self.run.log(self.wave.round, "proof", &format!("{verdicts}{}:\n{}", draft.sealed.file, draft.text))?;
        for name in shares.iter().flat_map(Share::all) {
            let test = draft.sealed.test(name).filter(|_| judgements[name].is_ok());
            if let Some(other) = test.and_then(|test| self.known.add(&draft.sealed, test)) {
                judgements.insert(name.clone(), Err(Refusal::Duplicate(other)));
            }
        }
        let (mut proven, mut refused, mut remarks) = (Vec::new(), Vec::new(), Vec::new());
        for (claim, share) in claims.into_iter().zip(shares) {
            match verdict(&share, &judgements) {
                Ok((kept, proof)) => {
                    remarks.extend(remarks_on(&claim, &share, &kept, &judgements));
                    proven.push(ProvenClaim { claim, share: kept, proof, variants_were_shown: false });
                }
                Err(refusal) => refused.push((claim, refusal)),
            }
        }
        // While one test never ends, none that shares its file could be shown to pass.
        let (runaways, others): (Vec<_>, Vec<_>) = proven.into_iter().partition(|it| it.proof.ends_the_run);
        let groups = std::iter::once(others).chain(runaways.into_iter().map(|it| vec![it])).filter(|it| !it.is_empty());
        let mut files = Vec::new();
        for findings in groups.collect::<Vec<_>>() {
            match self.finish(&draft, findings)? {
                Ok(file) => files.push(file),
                Err((findings, refusal)) => refused.extend(findings.into_iter().map(|it| (it.claim, refusal.clone()))),
            }
        }
        Ok((files, refused, remarks))
    }

    /// The file in its place, and the claims with the names that their tests have there.
    fn first_draft(&self, claims: &[Hypothesis]) -> Result<OrRefused<(Draft, Vec<Hypothesis>)>> {
        let (run, first) = (self.run, &claims[0]);
        if first.file_text().trim().is_empty() {
            return Ok(Err(Refusal::NoTest));
        }
        let tree = run.work.sync(&self.base)?;
        let (project, path) = match run.place_for(&tree, &self.wave.jobs[self.job].project, first, self.wave.round) {
            Ok(place) => place,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let Renamed { text, names } = project.stack.rename_clashes(&tree, &path, first.file_text())?;
        let mut claims = claims.to_vec();
        for name in claims.iter_mut().flat_map(|it| it.layout.tests.iter_mut().chain(&mut it.layout.variants)) {
            if let Some((_, new)) = names.iter().find(|(old, _)| old == name) {
                name.clone_from(new);
            }
        }
        let mut new_files = first.layout.new_files.clone();
        new_files.retain(|file| Some(&file.path) != first.layout.path.as_ref());
        let draft = match self.draft(&project, &path, text, &new_files)? {
            Ok(draft) => draft,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let is_taken = |file: &&Edit| {
            let theirs = self.base.0.get(&file.path).and_then(|entry| run.blobs.get(entry).ok());
            theirs.is_some() && theirs != file.content
        };
        if let Some(Edit { path, .. }) = draft.support.iter().find(is_taken) {
            return Ok(Err(Refusal::Misplaced(format!(
                "another test has a file {path} already; give yours another name"
            ))));
        }
        let breaches = locks::judge(&run.work.sync(&draft.snapshot)?, &run.older_locks(), &run.texts())?;
        Ok(match breaches.first() {
            Some(breach) => Err(Refusal::Meddles(format!(
                "it breaks the lock on {}; keep its data and helpers within the test file",
                breach.lock_ref.id()
            ))),
            None => Ok((draft, claims)),
        })
    }

    fn draft(&self, project: &Project, path: &str, text: String, new_files: &[Edit]) -> Result<OrRefused<Draft>> {
        let (run, mut snapshot) = (self.run, self.base.clone());
        let support = run.support_for(&run.work.sync(&snapshot)?, project, &Edit::write(path, &*text), new_files)?;
        run.add_test_file(&mut snapshot, project, path, &text, &support)?;
        Ok(match Sealed::new(&run.work.sync(&snapshot)?, project, path) {
            Err(error) => Err(Refusal::DoesNotBuild(error.message)),
            Ok(sealed) if sealed.seal.tests.is_empty() => Err(Refusal::NoTest),
            Ok(sealed) => Ok(Draft { snapshot, sealed, text, support }),
        })
    }

    /// `draft` with only the tests that pass `keeps`, at `path`.
    fn narrowed(&self, draft: &Draft, path: &str, keeps: impl Fn(&str) -> bool) -> Result<OrRefused<Draft>> {
        self.draft(&draft.sealed.project, path, test_file::retain(&draft.sealed, &draft.text, keeps), &draft.support)
    }

    /// A judgement for each test, by name. One that does not compile is taken out, so that the others can run.
    fn judge(&self, draft: &Draft) -> Result<BTreeMap<String, Judgement>> {
        let tests: Vec<&SealedTest> = draft.sealed.seal.tests.iter().collect();
        let judged = self.run.gate().judge(&draft.snapshot, &draft.sealed, &tests)?;
        let mut judgements: BTreeMap<String, Judgement> = tests.iter().map(|it| it.name.clone()).zip(judged).collect();
        let errors: Option<Vec<&String>> = judgements
            .values()
            .map(|it| if let Err(Refusal::DoesNotBuild(error)) = it { Some(error) } else { None })
            .collect();
        let error = errors.and_then(|errors| errors.first().copied()).map_or("", String::as_str);
        let places = gate::places(error, &self.run.work.root, &draft.sealed);
        let is_sound = |name: &str| {
            let lines = draft.sealed.test(name).map_or(0..0, test_file::lines);
            !places.iter().any(|(file, line)| *file == draft.sealed.file && lines.contains(line))
        };
        if (1..tests.len()).contains(&tests.iter().filter(|test| is_sound(&test.name)).count())
            && let Ok(rest) = self.narrowed(draft, &draft.sealed.file, is_sound)?
            && rest.sealed.seal.tests.len() < tests.len()
        {
            judgements.extend(self.judge(&rest)?);
        }
        Ok(judgements)
    }

    /// A test that fails otherwise with all that its Breaker had among the tests fails here for want of some of it.
    fn refuse_those_that_need_more(
        &self,
        draft: &Draft,
        claim: &Hypothesis,
        judgements: &mut BTreeMap<String, Judgement>,
    ) -> Result<()> {
        let (run, sealed, layout) = (self.run, &draft.sealed, &claim.layout);
        let is_left = |file: &&Edit| !draft.support.contains(file) && Some(&file.path) != layout.path.as_ref();
        let left: Vec<Edit> = layout.new_files.iter().chain(&layout.other_files).filter(is_left).cloned().collect();
        let left = run.companions(&run.work.sync(&draft.snapshot)?, &sealed.project, &sealed.file, &left)?;
        let is_quick = |proof: &&Proof| !proof.ends_the_run && proof.runner_args.is_empty();
        let proofs =
            judgements.iter().filter_map(|(name, it)| sealed.test(name).zip(it.as_ref().ok().filter(is_quick)));
        let proofs: Vec<(&SealedTest, &Proof)> = proofs.collect();
        if left.is_empty() || proofs.is_empty() {
            return Ok(());
        }
        let mut snapshot = draft.snapshot.clone();
        snapshot.edit(&left, &run.blobs)?;
        // The Breaker had no locks either, which a changed helper would break.
        snapshot.0.retain(|path, _| !super::is_store_file(path));
        let alike = run.gate().fails_alike(&snapshot, sealed, &proofs)?;
        for file in left.iter().filter(|file| !draft.snapshot.0.contains_key(&file.path)) {
            Edit::remove(&file.path).apply(&run.work.root)?;
        }
        let different: Vec<String> =
            proofs.iter().zip(alike).filter(|(_, is_alike)| !is_alike).map(|(it, _)| it.0.name.clone()).collect();
        let files = some_of(&Vec::from_iter(left.into_iter().map(|file| file.path)), 10).replace('\n', ", ");
        judgements.extend(different.into_iter().map(|name| (name, Err(Refusal::NeedsMore(files.clone())))));
        Ok(())
    }

    /// The file for `findings` alone, tried again wherever tests had to be taken out of it.
    fn finish(
        &mut self,
        draft: &Draft,
        mut findings: Vec<ProvenClaim>,
    ) -> Result<std::result::Result<ProvenFile, (Vec<ProvenClaim>, Refusal)>> {
        let (project, tree) = (&draft.sealed.project, self.run.work.sync(&self.base)?);
        let (mut path, mut text) = (
            draft.sealed.file.clone(),
            test_file::retain(&draft.sealed, &draft.text, |name| {
                findings.iter().any(|finding| finding.share.all().any(|own| own == name))
            }),
        );
        if tree.is_file(&path) {
            let wish = TestWish {
                slug: "",
                round: self.wave.round,
                dir: Some(paths::parent(&draft.sealed.file)),
                subject: None,
            };
            path = free_path(&tree, project, &findings[0].claim.slug, wish)?;
            text = project.stack.rename_clashes(&tree, &path, &text)?.text;
        }
        let whole = match self.draft(project, &path, text, &draft.support)? {
            Ok(whole) => whole,
            Err(refusal) => return Ok(Err((findings, refusal))),
        };
        if whole.text != draft.text
            && let Err(refusal) = self.still_fails(&whole, &findings)?
        {
            return Ok(Err((findings, refusal)));
        }
        let is_shown =
            |name: &str| findings.iter().all(|finding| !finding.share.variants.iter().any(|own| own == name));
        let shown = match findings.iter().all(|finding| finding.share.variants.is_empty()) {
            true => None,
            false => self.narrowed(&whole, &path, is_shown)?.ok(),
        };
        let shown_text = match shown {
            Some(shown)
                if shown.sealed.seal.tests.iter().all(|it| is_shown(&it.name))
                    && self.still_fails(&shown, &findings)?.is_ok() =>
            {
                shown.text
            }
            // Variants that cannot be hidden are still tests of the bug.
            _ => {
                for ProvenClaim { share, variants_were_shown, .. } in &mut findings {
                    *variants_were_shown = !share.variants.is_empty();
                    share.shown.append(&mut share.variants);
                }
                whole.text.clone()
            }
        };
        let Draft { snapshot, sealed, text, support } = whole;
        self.base = snapshot;
        let written_at = findings[0].claim.layout.path.clone();
        Ok(Ok(ProvenFile { job: self.job, written_at, sealed, text, shown_text, support, findings }))
    }

    /// Whether `draft` still holds each finding's tests, and one of them that is shown still proves it.
    fn still_fails(&self, draft: &Draft, findings: &[ProvenClaim]) -> Result<OrRefused<()>> {
        let mut gate = Gate { repeat: 1, ..self.run.gate() };
        if findings.iter().any(|finding| finding.proof.ends_the_run) {
            gate.context.confinement.time = gate.context.confinement.time.min(Some(SHORT_TIME_LIMIT));
        }
        for group in findings.chunk_by(|a, b| a.proof.runner_args == b.proof.runner_args) {
            let names: Vec<&String> = group.iter().flat_map(|finding| &finding.share.shown).collect();
            let Some(tests) = names.iter().map(|name| draft.sealed.test(name)).collect::<Option<Vec<_>>>() else {
                return Ok(Err(Refusal::NoTest));
            };
            let judged = gate.judge_with(&draft.snapshot, &draft.sealed, &tests, &group[0].proof.runner_args)?;
            let judgements = names.into_iter().cloned().zip(judged).collect();
            for finding in group {
                if let Err(refusal) =
                    verdict(&Share { shown: finding.share.shown.clone(), variants: Vec::new() }, &judgements)
                {
                    return Ok(Err(refusal));
                }
            }
        }
        Ok(Ok(()))
    }
}

/// A claim stands if one of its tests proves it. Of the others, those stay that prove it too, or that pass beside it.
fn verdict(share: &Share, judgements: &BTreeMap<String, Judgement>) -> OrRefused<(Share, Proof)> {
    let proving = |names: &[String]| names.iter().filter(|name| judgements[*name].is_ok()).cloned().collect::<Vec<_>>();
    let mut kept = Share { shown: proving(&share.shown), variants: proving(&share.variants) };
    let is_a_repeat = share.shown.iter().any(|name| matches!(judgements[name], Err(Refusal::Duplicate(_))));
    if kept.shown.is_empty() && !kept.variants.is_empty() && !is_a_repeat {
        kept.shown.push(kept.variants.remove(0));
    }
    let proofs: Vec<&Proof> = kept.all().flat_map(|name| &judgements[name]).collect();
    let Some(first) = proofs.first().filter(|_| !kept.shown.is_empty()) else {
        let refusals = share.all().filter_map(|name| judgements[name].as_ref().err());
        let gravest = refusals.min_by_key(|refusal| (refusal.settles_the_claim(), **refusal == Refusal::Passes));
        return Err(gravest.cloned().unwrap_or(Refusal::NoTest));
    };
    let proof = first.together_with(&proofs);
    kept.shown.extend(share.shown.iter().filter(|name| matches!(judgements[*name], Err(Refusal::Passes))).cloned());
    Ok((kept, proof))
}

/// What a Breaker should hear of the tests that a finding has lost. A passing variant matters only if none is left.
fn remarks_on(
    claim: &Hypothesis,
    share: &Share,
    kept: &Share,
    judgements: &BTreeMap<String, Judgement>,
) -> Vec<String> {
    let remark = |name: &String| {
        let refusal =
            judgements[name].as_ref().err().filter(|it| !it.settles_the_claim() || kept.variants.is_empty())?;
        Some(format!("The finding \"{}\" stands, but its test {name} was left out: {refusal}", claim.title))
    };
    share.all().filter(|name| !kept.all().any(|own| own == *name)).filter_map(remark).collect()
}
