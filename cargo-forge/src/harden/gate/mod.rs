//! The proof gate: a test counts only if it fails every time, in the same place and way, because of the project's code.

mod attempt;
mod blame;
mod duplicates;
mod failure;
mod refusal;

pub use attempt::STILL_PENDING;
pub use duplicates::KnownTests;
pub use failure::{pattern, places};
pub use refusal::{OrRefused, Refusal};

use super::test_file;
use crate::config::Config;
use crate::copy::{Copy, Snapshot};
use crate::error::Result;
use crate::locks::Sealed;
use crate::locks::verify::RunContext;
use crate::report::Progress;
use crate::roles::Roles;
use crate::seal::SealedTest;
use crate::stack::Confinement;
use attempt::Attempt;
use blame::Suspect;
use failure::Failure;

/// How a test shows its bug.
#[derive(Debug, Clone)]
pub struct Proof {
    pub failure: String,
    /// It never ends, or takes its runner down, so no other test can run with it until the bug is fixed.
    pub ends_the_run: bool,
    /// It fails reliably only with these arguments for the runner, such as Go's `-race`.
    pub runner_args: Vec<String>,
    first: Failure,
}

impl Proof {
    /// The proof of a finding whose first test has this one, and whose others have `others`.
    pub fn together_with(&self, others: &[&Self]) -> Self {
        let all = || others.iter().copied().chain([self]);
        let runner_args = all().map(|proof| &proof.runner_args).max().cloned().unwrap_or_default();
        Self { ends_the_run: all().any(|proof| proof.ends_the_run), runner_args, ..self.clone() }
    }
}

pub type Judgement = OrRefused<Proof>;

pub struct Gate<'a> {
    pub copy: &'a Copy,
    pub context: RunContext<'a>,
    pub config: &'a Config,
    pub progress: &'a Progress,
    pub repeat: u32,
    /// For a subject that is random by nature: a test shows a bug if it passes less often than this.
    pub pass_rate: Option<f64>,
}

impl Gate<'_> {
    /// A judgement for each of `tests`, which `sealed` found in `snapshot`.
    pub fn judge(&self, snapshot: &Snapshot, sealed: &Sealed, tests: &[&SealedTest]) -> Result<Vec<Judgement>> {
        let mut judgements = self.judge_with(snapshot, sealed, tests, &[])?;
        for (test, judgement) in tests.iter().zip(&mut judgements) {
            let args = sealed.project.stack.detector_args(&test_file::code_with_support(sealed, test));
            if matches!(judgement, Err(Refusal::Passes | Refusal::Flaky(_))) && !args.is_empty() {
                let args: Vec<String> = args.iter().map(|&word| word.to_owned()).collect();
                if let Ok(proof) = self.judge_with(snapshot, sealed, &[test], &args)?.remove(0) {
                    *judgement = Ok(proof);
                }
            }
        }
        if self.pass_rate.is_none() {
            self.refuse_those_that_the_limits_fail(snapshot, sealed, tests, &mut judgements)?;
        }
        Ok(judgements)
    }

    /// Code may hide why it fails, so each limit that could be the cause is eased for one more run.
    fn refuse_those_that_the_limits_fail(
        &self,
        snapshot: &Snapshot,
        sealed: &Sealed,
        tests: &[&SealedTest],
        judgements: &mut [Judgement],
    ) -> Result<()> {
        let mut retry = |confinement, is_suspect: fn(&Failure) -> bool, why: String| -> Result<()> {
            let gate = Gate { context: RunContext { confinement, ..self.context.clone() }, ..*self };
            let is_due =
                |it: &Judgement| it.as_ref().is_ok_and(|it| it.runner_args.is_empty() && is_suspect(&it.first));
            let (suspects, judgements): (Vec<&SealedTest>, Vec<_>) =
                tests.iter().zip(judgements.iter_mut()).filter(|(_, it)| is_due(it)).unzip();
            if !suspects.is_empty() {
                let outcomes = Attempt::new(&gate, snapshot, sealed, Vec::new())?.together(&suspects)?;
                for (judgement, outcome) in judgements.into_iter().zip(outcomes) {
                    if matches!(outcome, Err(Refusal::Passes | Refusal::Confined(_))) {
                        *judgement = Err(Refusal::Confined(why.clone()));
                    }
                }
            }
            Ok(())
        };
        let usual = &self.context.confinement;
        if !usual.hidden_env.is_empty() {
            let why = format!(
                "it depends on whether {} is set, and generated tests get no keys",
                usual.hidden_env.join(" or ")
            );
            retry(Confinement { dummy_key: Some("not-a-real-key"), ..usual.clone() }, |it| !it.ends_the_run, why)?;
        }
        // A runaway allocation fails under any limit.
        let memory_bytes = usual.memory_bytes.map(|bytes| bytes.saturating_mul(2));
        let why = "it passes with twice the memory that `test-memory-limit` allows".to_owned();
        retry(Confinement { memory_bytes, ..usual.clone() }, Failure::may_lack_memory, why)
    }

    /// How each of `tests` fails, if it never ends or takes its runner down.
    pub fn runaways(&self, snapshot: &Snapshot, sealed: &Sealed, tests: &[&SealedTest]) -> Result<Vec<Option<String>>> {
        let outcomes = Attempt::new(self, snapshot, sealed, Vec::new())?.together(tests)?;
        Ok(outcomes.into_iter().map(|it| it.ok().filter(|it| it.ends_the_run).map(|it| it.text)).collect())
    }

    /// Whether each of `tests` fails in one run as its proof says.
    pub fn fails_alike(
        &self,
        snapshot: &Snapshot,
        sealed: &Sealed,
        tests: &[(&SealedTest, &Proof)],
    ) -> Result<Vec<bool>> {
        let outcomes =
            Attempt::new(self, snapshot, sealed, Vec::new())?.together(&Vec::from_iter(tests.iter().map(|it| it.0)))?;
        let is_alike = |((_, proof), outcome): (&(_, &Proof), OrRefused<Failure>)| {
            outcome.is_ok_and(|it| it.is_like(&proof.first))
        };
        Ok(tests.iter().zip(outcomes).map(is_alike).collect())
    }

    /// Whether each of `tests` passes in one run.
    pub fn passes(
        &self,
        snapshot: &Snapshot,
        sealed: &Sealed,
        tests: &[&SealedTest],
        args: &[String],
    ) -> Result<Vec<bool>> {
        let outcomes = Attempt::new(self, snapshot, sealed, args.to_vec())?.together(tests)?;
        Ok(outcomes.iter().map(|outcome| matches!(outcome, Err(Refusal::Passes))).collect())
    }

    pub fn judge_with(
        &self,
        snapshot: &Snapshot,
        sealed: &Sealed,
        tests: &[&SealedTest],
        args: &[String],
    ) -> Result<Vec<Judgement>> {
        let attempt = Attempt::new(self, snapshot, sealed, args.to_vec())?;
        let mut histories: Vec<Vec<OrRefused<Failure>>> =
            attempt.together(tests)?.into_iter().map(|it| vec![it]).collect();
        for repeat in 1..self.repeat {
            // A test that used up the time limit once is not asked to again.
            let goes_on = |at: &usize| match histories[*at].last() {
                Some(Ok(failure)) => !failure.ends_the_run,
                last => matches!(last, Some(Err(Refusal::Passes))),
            };
            // One of the runs shows that a test does not just fail on what another left behind.
            let runs_alone = |at: &usize| repeat == 1 && histories[*at][0].is_ok();
            let (alone, rest): (Vec<usize>, Vec<usize>) = (0..tests.len()).filter(goes_on).partition(runs_alone);
            let of = |numbers: &[usize]| numbers.iter().map(|at| tests[*at]).collect::<Vec<_>>();
            let outcomes = [attempt.each_alone(&of(&alone))?, attempt.together(&of(&rest))?].concat();
            alone.into_iter().chain(rest).zip(outcomes).for_each(|(at, outcome)| histories[at].push(outcome));
        }
        let roles = &Roles::new(&self.copy.root, self.config)?;
        let judge = |(test, history): (&&SealedTest, Vec<OrRefused<Failure>>)| {
            let failure = self.settle(history)?;
            Suspect { gate: self, snapshot, roles, sealed, test, failure: &failure }.blames_the_code()?;
            Ok(Proof {
                failure: failure.text.clone(),
                ends_the_run: failure.ends_the_run,
                runner_args: args.to_vec(),
                first: failure,
            })
        };
        Ok(tests.iter().zip(histories).map(judge).collect())
    }

    fn settle(&self, history: Vec<OrRefused<Failure>>) -> OrRefused<Failure> {
        let runs = history.len();
        let failures = history.into_iter().filter(|outcome| !matches!(outcome, Err(Refusal::Passes)));
        let failures: Vec<Failure> = failures.collect::<OrRefused<_>>()?;
        let (passes, first) = (runs - failures.len(), failures.first().ok_or(Refusal::Passes)?.clone());
        match self.pass_rate {
            Some(wanted) if passes as f64 / runs as f64 >= wanted => Err(Refusal::Passes),
            Some(_) => Ok(Failure { text: format!("passed {passes} of {runs} runs. {}", first.text), ..first }),
            None if passes > 0 => Err(Refusal::Flaky(format!(
                "it passed {passes} of {runs} runs. It has to fail every time, and without other tests; for a race, repeat the calls within the test"
            ))),
            None if failures.iter().any(|failure| !failure.is_like(&first)) => {
                Err(Refusal::Flaky("it fails in another place, or with another kind of error, from run to run".into()))
            }
            None => Ok(first),
        }
    }
}
