//! The proof gate: a test counts only if it fails, always alike, and because of the code under test.

use super::copy::{Copy, is_a_lock_file, is_a_record_of_a_run};
use super::snapshot::Snapshot;
use crate::audit::source::Source;
use crate::error::Result;
use crate::locks::verify::Bench;
use crate::locks::{Sealed, receipts};
use crate::report::{Verdict, tail};
use crate::seal::{Excerpt, PartKind, SealedTest};
use crate::stack::{LockedTest, Outcome};
use crate::tree::Tree;
use regex::Regex;
use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    NoTest,
    DoesNotBuild(String),
    Passes,
    NoSubject,
    Constant(String),
    /// It failed before it reached the code.
    Errored(String),
    DidNotRun(String),
    Flaky(String),
    Meddles(String),
    Duplicate(String),
}

impl Refusal {
    /// Whether the lane did its job, and the code simply held.
    pub fn is_dry(&self) -> bool {
        matches!(self, Self::Passes | Self::Duplicate(_))
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NoTest => write!(f, "it holds no test that the runner would run"),
            Self::DoesNotBuild(error) => write!(f, "it does not build or finish: {error}"),
            Self::Passes => write!(f, "it passes"),
            Self::NoSubject => write!(f, "it uses none of the project's code, or only mocks of it"),
            Self::Constant(statement) => write!(f, "its outcome does not depend on the code: {statement}"),
            Self::Errored(error) => write!(f, "it fails before it reaches the code: {error}"),
            Self::DidNotRun(detail) => write!(f, "it did not run to its end: {detail}"),
            Self::Flaky(how) => write!(f, "it is flaky: {how}"),
            Self::Meddles(what) => write!(f, "it changes more than its own file: {what}"),
            Self::Duplicate(other) => write!(f, "it is a duplicate of {other}"),
        }
    }
}

/// How a test fails, or why that proves nothing.
pub type Judgement = OrRefused<String>;
pub type OrRefused<T> = std::result::Result<T, Refusal>;

/// The failures that are already known, and the id of the test that shows each.
#[derive(Default)]
pub struct Signatures(HashMap<(BTreeSet<String>, String), String>);

impl Signatures {
    /// Notes a failure, or names the test that already shows it.
    pub fn add(&mut self, sealed: &Sealed, test: &SealedTest, failure: &str) -> Option<String> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\S*@(?::\d+)*").expect("a literal pattern"));
        let own_name = test.name.rsplit([':', '>', '#']).next().unwrap_or("").trim();
        let failure = steady(failure).replace(crate::paths::file_name(&sealed.file), "@");
        let mut failure = LINE.replace_all(&failure, "").into_owned();
        // A shorter name is likely to be a part of other words.
        if own_name.len() > 4 {
            failure = failure.replace(own_name, "");
        }
        // A panic inside a library, or a time-out, reads the same wherever the project's code caused it.
        if ["/rustc/", "/registry/src/", "the call did not finish"].iter().any(|sign| failure.contains(sign)) {
            failure += own_name.trim_end_matches(|char: char| char.is_ascii_digit() || char == '_');
        }
        let id = self.0.entry((test.subjects.iter().cloned().collect(), failure)).or_insert_with(|| sealed.id(test));
        (*id != sealed.id(test)).then(|| id.clone())
    }
}

/// A failure without what differs from run to run anyway: addresses, thread ids, durations, temporary names, dates.
fn steady(failure: &str) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"0x[0-9a-fA-F]{6,}|id='\d+'",
            r"' \(\d+\)|goroutine \d+",
            r"\d+(?:\.\d+)? ?(?:[nµum]?s|seconds)\b",
            r"\S*(?:/tmp/|/scratch/|forge-run-)\S*",
            r"\d{4}-\d\d-\d\d[T ][\d:.]+",
        ];
        Regex::new(&forms.join("|")).expect("a literal pattern")
    });
    NOISE.replace_all(failure, "").split_whitespace().collect::<Vec<_>>().join(" ")
}

pub struct Gate<'a> {
    pub copy: &'a Copy,
    pub bench: &'a Bench<'a>,
    pub repeat: u32,
    /// For a subject that is random by nature: a test shows a bug if it passes less often than this.
    pub pass_rate: Option<f64>,
}

impl Gate<'_> {
    /// A judgement for each of `tests`. The copy holds `snapshot`, as `tree` shows it, and is left as the tests left it.
    pub fn judge(
        &self,
        snapshot: &Snapshot,
        tree: &Tree,
        sealed: &Sealed,
        tests: &[&SealedTest],
        known: &mut Signatures,
    ) -> Result<Vec<Judgement>> {
        let to_run: Vec<LockedTest> = tests.iter().map(|test| sealed.to_run(test)).collect();
        let mut history: Vec<Vec<Judgement>> = vec![Vec::new(); tests.len()];
        let snapshot = &self.with_fresh_lock_files(snapshot, tree, sealed)?;
        for repeat in 0..self.repeat.max(1) {
            let outcomes = self.run_once(tree, sealed, &to_run)?;
            let is_hopeless = self.pass_rate.is_none() && repeat == 0 && outcomes.iter().all(OrRefused::is_err);
            history.iter_mut().zip(outcomes).for_each(|(history, outcome)| history.push(outcome));
            let mut changed: Vec<String> =
                snapshot.differences(&self.copy.capture(snapshot)?).into_iter().map(|file| file.path).collect();
            changed.retain(|path| !is_a_record_of_a_run(path));
            if !changed.is_empty() {
                return Ok(vec![Err(Refusal::Meddles(changed.join(", "))); tests.len()]);
            }
            if is_hopeless {
                break;
            }
        }
        let judge = |(test, history): (&&SealedTest, Vec<Judgement>)| {
            let failure = self.settle(history)?;
            depends_on_the_code(test)?;
            known.add(sealed, test, &failure).map_or(Ok(failure), |other| Err(Refusal::Duplicate(other)))
        };
        Ok(tests.iter().zip(history).map(judge).collect())
    }

    /// `snapshot`, with its lock files as the runner leaves them before any test has run.
    fn with_fresh_lock_files(&self, snapshot: &Snapshot, tree: &Tree, sealed: &Sealed) -> Result<Snapshot> {
        let mut fresh = snapshot.clone();
        if snapshot.0.keys().any(|path| is_a_lock_file(path)) {
            sealed.project.stack.refresh_lock_file(&self.bench.session(tree, &sealed.project, &[])?);
            fresh.0.extend(self.copy.capture(snapshot)?.0.into_iter().filter(|(path, _)| is_a_lock_file(path)));
        }
        Ok(fresh)
    }

    fn run_once(&self, tree: &Tree, sealed: &Sealed, tests: &[LockedTest]) -> Result<Vec<Judgement>> {
        let run = sealed.project.stack.run(&self.bench.session(tree, &sealed.project, tests)?)?;
        let results = receipts::results("", tests, &run.receipts, run.broken.is_some());
        let errored =
            |id: &str| run.receipts.iter().any(|receipt| receipt.test == id && receipt.outcome == Outcome::Errored);
        let judgement = |result: crate::report::TestResult| match result.outcome {
            Verdict::Passed => Err(Refusal::Passes),
            Verdict::Failed if errored(&result.id) => Err(Refusal::Errored(tail(&result.detail, 20))),
            Verdict::Failed => Ok(result.detail),
            Verdict::NotRun => {
                let reason = run.broken.as_deref().unwrap_or("");
                Err(Refusal::DoesNotBuild(if reason.trim().contains('\n') {
                    tail(reason, 40)
                } else {
                    format!("{reason}\n{}", tail(&run.log, 30))
                }))
            }
            _ => Err(Refusal::DidNotRun(result.detail)),
        };
        Ok(results.into_iter().map(judgement).collect())
    }

    fn settle(&self, history: Vec<Judgement>) -> Judgement {
        let runs = history.len();
        let mut failures = Vec::new();
        for judgement in history.into_iter().filter(|judgement| *judgement != Err(Refusal::Passes)) {
            failures.push(judgement?);
        }
        let (passes, first) = (runs - failures.len(), failures.first().ok_or(Refusal::Passes)?);
        match self.pass_rate {
            Some(wanted) if passes as f64 / runs as f64 >= wanted => Err(Refusal::Passes),
            Some(_) => Ok(format!("passed {passes} of {runs} runs. {first}")),
            None if passes > 0 => Err(Refusal::Flaky(format!("it passed {passes} of {runs} runs"))),
            None if failures.iter().any(|failure| steady(failure) != steady(first)) => {
                Err(Refusal::Flaky("it fails differently from run to run".into()))
            }
            None => Ok(first.clone()),
        }
    }
}

fn depends_on_the_code(test: &SealedTest) -> OrRefused<()> {
    let body = test.parts.iter().find(|part| part.kind == PartKind::Test);
    if let Some((file, Excerpt::Source { text, range })) = body.map(|part| (&part.file, &part.excerpt))
        && let Some(statement) = Source::parse(file, text).and_then(|source| source.constant_outcome(range))
    {
        return Err(Refusal::Constant(statement));
    }
    if test.subjects.is_empty() { Err(Refusal::NoSubject) } else { Ok(()) }
}

/// Notes how the tests among `results` fail, so that nobody proves the same again.
pub fn known_failures(tree: &Tree, locks: &[crate::locks::Held], results: &[crate::report::TestResult]) -> Signatures {
    let failed = results.iter().filter(|result| matches!(result.outcome, Verdict::Failed | Verdict::KnownFailure));
    let failures: HashMap<&String, &String> = failed.map(|result| (&result.id, &result.detail)).collect();
    let mut known = Signatures::default();
    for held in locks {
        if let Some(failure) = failures.get(&held.id())
            && let Ok(sealed) = Sealed::for_record(tree, held.record())
            && let Some(test) = sealed.test(&held.lock().name)
        {
            known.add(&sealed, test, failure);
        }
    }
    known
}
