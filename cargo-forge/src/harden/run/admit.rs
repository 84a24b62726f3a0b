//! Keeps track of a round's claims, from the first report to the end of the repair turns.

use super::Run;
use super::attack::Wave;
use super::candidate::{Candidate, ProvenClaim, ProvenFile};
use crate::copy::Snapshot;
use crate::error::{Error, Result};
use crate::harden::gate::{KnownTests, Refusal};
use crate::harden::lane::{Feedback, Hypothesis};
use crate::harden::state::{Unproven, may_be_one_file};
use crate::paths;
use crate::report::tail;

/// However much a lane claims, the gate's work is bounded.
const MOST_CLAIMS: usize = 100;

pub(super) struct Admission<'a> {
    run: &'a Run<'a>,
    wave: &'a Wave,
    /// The work with every finding's variants, and with none of this run's locks.
    base: Snapshot,
    known: KnownTests,
    proven: Vec<ProvenFile>,
    /// The first versions of mended files, which return if the new ones harm the project.
    replaced: Vec<ProvenFile>,
    /// Here and below, the number is that of a job of the wave.
    refused: Vec<(usize, Hypothesis, Refusal)>,
    remarks: Vec<(usize, String)>,
    /// Every version of every claim that has been judged.
    seen: Vec<(usize, Hypothesis)>,
}

impl<'a> Admission<'a> {
    pub fn new(run: &'a Run<'a>, wave: &'a Wave) -> Result<Self> {
        let base = run.with_variants(&run.state.current);
        let (proven, replaced, refused, remarks, seen) = Default::default();
        Ok(Self { run, wave, base, known: KnownTests::default(), proven, replaced, refused, remarks, seen })
    }

    /// Judges the claims of each job. One that mends an earlier claim takes its place.
    pub fn consider(&mut self, reports: Vec<(usize, Vec<Hypothesis>)>) -> Result<()> {
        let mut files: Vec<(usize, Vec<Hypothesis>)> = Vec::new();
        for (job, claim) in reports.into_iter().flat_map(|(job, claims)| claims.into_iter().map(move |it| (job, it))) {
            match files.iter_mut().find(|(other, claims)| *other == job && shares_a_file(&claims[0], &claim)) {
                Some((_, claims)) => claims.push(claim),
                None => files.push((job, vec![claim])),
            }
        }
        files.retain(|(job, claims)| !claims.iter().all(|claim| self.seen.contains(&(*job, claim.clone()))));
        files.sort_by_key(|(_, claims)| std::cmp::Reverse(claims.iter().map(|claim| claim.severity).max()));
        if self.seen.is_empty() && !files.is_empty() {
            self.known = self.run.known_tests(&self.base)?;
        }
        let earlier: Vec<String> = self.proven.iter().map(ProvenFile::version).collect();
        for (job, claims) in &files {
            self.refused.retain(|(other, old, _)| other != job || !claims.iter().any(|new| is_mended_by(old, new)));
        }
        for (job, claims) in files {
            let is_over_the_limit = self.seen.len() >= MOST_CLAIMS;
            self.seen.extend(claims.iter().map(|claim| (job, claim.clone())));
            match is_over_the_limit {
                true => self.refuse(job, claims.into_iter().map(|claim| (claim, Refusal::TooMany))),
                false => self.consider_file(job, claims)?,
            }
        }
        if self.proven.iter().any(|file| !earlier.contains(&file.version())) {
            self.check_the_rest_of_the_project()?;
        }
        Ok(())
    }

    /// A mended file replaces its first version only if all that was proven with that one still is.
    fn consider_file(&mut self, job: usize, mut claims: Vec<Hypothesis>) -> Result<()> {
        let path = claims[0].layout.path.clone();
        let earlier = self
            .proven
            .iter()
            .position(|it| it.job == job && path.is_some() && it.written_at == path && !it.ends_the_run());
        if let Some(at) = earlier {
            let first = self.proven.remove(at);
            let standing: Vec<Hypothesis> = first.claims_with_text(&claims[0]).collect();
            let unrepeated = standing.iter().filter(|old| !claims.iter().any(|new| is_mended_by(old, new)));
            let (files, refused, remarks) = self.judge(job, unrepeated.chain(&claims).cloned().collect())?;
            let has = |name: &String| files.iter().any(|file| file.sealed.test(name).is_some());
            let is_gone =
                |name: &str| !claims[0].test.contains(name.rsplit(['>', ':', '#', ' ']).next().unwrap_or(name));
            let keeps_its_tests = first.findings.iter().all(|ProvenClaim { claim, share, .. }| {
                let names_new_tests = claims.iter().any(|new| is_mended_by(claim, new) && !new.layout.tests.is_empty());
                share.all().all(|name| has(name) || (names_new_tests && is_gone(name)))
            });
            if keeps_its_tests && !refused.iter().any(|(claim, _)| standing.iter().any(|old| is_mended_by(old, claim)))
            {
                self.take(job, files, refused, remarks);
                self.replaced.push(first);
                return Ok(());
            }
            self.proven.insert(at, first);
        }
        claims.retain(|new| {
            let mut proven = self.proven.iter().filter(|file| file.job == job).flat_map(|file| &file.findings);
            !proven.any(|old| {
                has_the_title_of(&old.claim, new)
                    && !new.title.is_empty()
                    && old.claim.layout.path == new.layout.path
                    && path.is_some()
            })
        });
        if !claims.is_empty() {
            let (files, refused, remarks) = self.judge(job, claims)?;
            self.take(job, files, refused, remarks);
        }
        Ok(())
    }

    fn judge(&self, job: usize, claims: Vec<Hypothesis>) -> Result<super::candidate::Verdicts> {
        let titles: Vec<&str> = claims.iter().map(|claim| &*claim.title).collect();
        self.run.progress.update(&format!("round {}: proving: {}", self.wave.round, titles.join("; ")));
        let (base, mut known) = (self.staged(&self.proven, true)?, self.known.clone());
        self.proven.iter().for_each(|file| file.make_known(&mut known));
        Candidate { run: self.run, wave: self.wave, job, base, known }.prove(claims)
    }

    fn take(&mut self, job: usize, files: Vec<ProvenFile>, refused: Vec<(Hypothesis, Refusal)>, remarks: Vec<String>) {
        self.proven.extend(files);
        remarks.iter().for_each(|remark| self.run.say(&format!("round {}: {remark}", self.wave.round)));
        self.remarks.extend(remarks.into_iter().map(|remark| (job, remark)));
        self.refuse(job, refused);
    }

    fn refuse(&mut self, job: usize, refused: impl IntoIterator<Item = (Hypothesis, Refusal)>) {
        for (claim, refusal) in refused {
            let start: Vec<String> = refusal.to_string().lines().take(2).map(|line| line.trim().to_owned()).collect();
            self.run.say(&format!("round {}: turned away: {}: {}", self.wave.round, claim.title, start.join(" ")));
            self.refused.push((job, claim, refusal));
        }
    }

    /// The work with `files` in it. A test that ends the run would keep a whole suite from finishing.
    fn staged<'f>(&self, files: impl IntoIterator<Item = &'f ProvenFile>, with_runaways: bool) -> Result<Snapshot> {
        let mut snapshot = self.base.clone();
        for file in files.into_iter().filter(|file| with_runaways || !file.ends_the_run()) {
            self.run.add_test_file(
                &mut snapshot,
                &file.sealed.project,
                &file.sealed.file,
                &file.text,
                &file.support,
            )?;
        }
        Ok(snapshot)
    }

    /// A new test that makes others fail is turned away. One that makes a gate fail stands, and its Breaker is told.
    fn check_the_rest_of_the_project(&mut self) -> Result<()> {
        let Some(before) = self.run.results.as_ref().filter(|_| self.run.runs_suites()) else { return Ok(()) };
        self.run.progress.update(&format!("round {}: running the suite with the new tests", self.wave.round));
        let (run, all) = (self.run, self.staged(&self.proven, false)?);
        let results = run.measure_suites(&all, Some(before))?;
        if results.harm_to_other_tests(before).is_some() {
            // Two files may do together what neither does alone.
            for file in std::mem::take(&mut self.proven) {
                let so_far = self.staged(self.proven.iter().chain([&file]), false)?;
                match run.measure_suites(&so_far, Some(before))?.harm_to_other_tests(before) {
                    Some(harm) => self.turn_away(file, &Refusal::Meddles(harm)),
                    None => self.proven.push(file),
                }
            }
        }
        for gate in results.gates_that_now_fail(before) {
            let named = self.proven.iter().filter(|file| gate.log.contains(paths::file_name(&file.sealed.file)));
            let remark = format!(
                "Your tests stand, but they make the project's check `{}` fail. Mend that, and report them again:\n{}",
                gate.name,
                tail(&gate.log, 20)
            );
            self.remarks.extend(named.map(|file| (file.job, remark.clone())));
        }
        Ok(())
    }

    /// If `file` is a mended one, what its first version proved stands.
    fn turn_away(&mut self, file: ProvenFile, refusal: &Refusal) {
        let is_its_first = |it: &mut ProvenFile| it.job == file.job && it.sealed.file == file.sealed.file;
        let first = self.replaced.extract_if(.., is_its_first).next();
        let stands =
            |new: &Hypothesis| first.iter().flat_map(|it| &it.findings).any(|old| is_mended_by(&old.claim, new));
        let lost = file.findings.into_iter().filter(|it| !stands(&it.claim));
        self.refuse(file.job, lost.map(|it| (it.claim, refusal.clone())));
        self.proven.extend(first);
    }

    /// What the job should mend, if anything.
    pub fn feedback(&self, job: usize) -> Feedback {
        let can_be_mended = |refusal: &Refusal| !matches!(refusal, Refusal::Duplicate(_) | Refusal::TooMany);
        let refused = self.refused.iter().filter(|(other, _, refusal)| *other == job && can_be_mended(refusal));
        let redact = |text: &str| self.run.isolation.redact(text);
        let mut feedback = Feedback {
            refused: refused.map(|(_, claim, refusal)| (claim.clone(), redact(&refusal.to_string()))).collect(),
            remarks: self.remarks.iter().filter(|(other, _)| *other == job).map(|(_, remark)| redact(remark)).collect(),
        };
        // Variants are not worth a turn of their own.
        if !feedback.refused.is_empty() || !feedback.remarks.is_empty() {
            let files = self.proven.iter().filter(|it| it.job == job && it.written_at.is_some() && !it.ends_the_run());
            let bare = files.flat_map(|file| &file.findings).filter(|it| it.share.variants.is_empty());
            feedback.remarks.extend(bare.map(|ProvenClaim { claim, .. }| {
                format!(
                    "The finding \"{}\" stands, but has no variant to hide. Add some to its file, and report it again.",
                    claim.title
                )
            }));
        }
        feedback
    }

    pub fn withdraw(&mut self, job: usize, titles: &[String]) {
        for (_, _, refusal) in
            self.refused.iter_mut().filter(|(other, claim, _)| *other == job && titles.contains(&claim.title))
        {
            *refusal = Refusal::Withdrawn(refusal.clone().into());
        }
    }

    /// A job whose tests never ran says nothing about the code.
    pub fn why_nothing_builds(&self, job: usize) -> Option<Error> {
        let refusals = self.refused.iter().filter(|(other, ..)| *other == job).map(|(_, _, refusal)| refusal);
        let errors: Option<Vec<&String>> = refusals
            .map(|refusal| if let Refusal::DoesNotBuild(error) = refusal { Some(error) } else { None })
            .collect();
        let error = *errors?.first().filter(|_| self.proven.iter().all(|file| file.job != job))?;
        Some(Error::new(format!("none of its tests builds; check that the project's own do\n{error}")))
    }

    pub fn finish(self) -> (Vec<ProvenFile>, Vec<Unproven>) {
        let unproven = |(job, claim, refusal): (usize, Hypothesis, Refusal)| Unproven {
            lane: self.wave.jobs[job].name.clone(),
            reason: self.run.isolation.redact(&refusal.to_string()),
            settled: refusal.settles_the_claim(),
            title: claim.title,
            input: claim.input,
            severity: claim.severity,
            file: claim.file,
            line: claim.line,
            test: claim.test,
        };
        (self.proven, self.refused.into_iter().map(unproven).collect())
    }
}

fn shares_a_file(first: &Hypothesis, second: &Hypothesis) -> bool {
    let has_names = |claim: &Hypothesis| claim.layout.path.is_some() || !claim.layout.tests.is_empty();
    first.layout.path == second.layout.path
        && first.file_text() == second.file_text()
        && has_names(first)
        && has_names(second)
}

/// Whether `new` is another try at `old`, perhaps under another title.
fn is_mended_by(old: &Hypothesis, new: &Hypothesis) -> bool {
    let shares_a_test = old.layout.tests.iter().any(|test| new.layout.tests.contains(test));
    has_the_title_of(old, new) || (old.layout.path == new.layout.path && shares_a_test)
}

/// One title may stand for two bugs, in two files.
fn has_the_title_of(old: &Hypothesis, new: &Hypothesis) -> bool {
    old.title == new.title && may_be_one_file(&old.file, &new.file)
}
