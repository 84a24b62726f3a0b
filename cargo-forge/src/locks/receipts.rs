//! Judging a run by its receipts. The runner's exit status can only make things worse.

use crate::error::Exit;
use crate::process::Ending;
use crate::report::{Finding, Place, TestResult, Verdict, count, tail};
use crate::stack::{LockedTest, Outcome, Receipt, Run};
use std::collections::{BTreeMap, HashMap};

pub const FAILED: &str = Finding::RUN_FAILED;

/// The verdict on each test, in order.
pub fn results(stack: &str, tests: &[LockedTest], receipts: &[Receipt], broken: bool) -> Vec<TestResult> {
    let mut cases: HashMap<&str, BTreeMap<&str, &Receipt>> = HashMap::new();
    for receipt in receipts {
        let worst = cases.entry(&receipt.test).or_default().entry(&receipt.case).or_insert(receipt);
        if receipt.outcome > worst.outcome {
            *worst = receipt;
        }
    }
    let result = |test: &LockedTest| {
        let cases: Vec<&Receipt> =
            cases.get(test.id.as_str()).into_iter().flat_map(BTreeMap::values).copied().collect();
        let (outcome, detail) = verdict(test, &cases, broken);
        let skipped_cases = cases.iter().filter(|it| matches!(it.outcome, Outcome::NotHere | Outcome::Skipped)).count();
        TestResult {
            id: test.id.clone(),
            stack: stack.to_owned(),
            outcome,
            detail,
            digest: String::new(),
            skipped_cases,
        }
    };
    tests.iter().map(result).collect()
}

fn verdict(test: &LockedTest, cases: &[&Receipt], broken: bool) -> (Verdict, String) {
    let excused = |receipt: &Receipt| receipt.outcome == Outcome::Skipped && test.condition.is_some();
    let outcome = |receipt: &Receipt| if excused(receipt) { Outcome::NotHere } else { receipt.outcome };
    let unproven = |detail: String| match (test.known_failure, broken) {
        (true, _) => (Verdict::KnownFailure, detail),
        (false, true) => (Verdict::NotRun, detail),
        (false, false) => (Verdict::Tampered, detail),
    };
    let Some(worst) = cases.iter().rev().max_by_key(|receipt| outcome(receipt)) else {
        return unproven("it left no receipt, so it did not run to its end".into());
    };
    let detail = match worst.case.as_str() {
        "" => worst.detail.clone(),
        case => format!("case {case}: {}", worst.detail),
    };
    match outcome(worst) {
        Outcome::Subverted => (Verdict::Tampered, detail),
        Outcome::Failed | Outcome::Errored | Outcome::Skipped | Outcome::NotHere if test.known_failure => {
            (Verdict::KnownFailure, detail)
        }
        Outcome::Skipped => {
            (Verdict::Tampered, format!("it was skipped, and nothing sealed says so. {detail}").trim_end().to_owned())
        }
        Outcome::Failed | Outcome::Errored => (Verdict::Failed, detail),
        Outcome::NotHere => (Verdict::NotHere, test.condition.clone().unwrap_or(detail)),
        Outcome::Passed if cases.len() < test.cases as usize => {
            unproven(format!("only {} of its {} left a receipt", cases.len(), count(test.cases as usize, "case")))
        }
        Outcome::Passed => (Verdict::Passed, String::new()),
    }
}

/// Findings for tampering alone, one for each distinct reason.
pub fn tampering(results: &[TestResult], receipts: &[Receipt]) -> Vec<Finding> {
    let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for result in results.iter().filter(|result| result.outcome == Verdict::Tampered) {
        by_reason.entry(&result.detail).or_default().push(result.id.clone());
    }
    for receipt in receipts.iter().filter(|receipt| receipt.test.is_empty() && receipt.outcome == Outcome::Subverted) {
        by_reason.entry(&receipt.detail).or_default();
    }
    let finding = |(reason, tests): (&str, Vec<String>)| {
        let title = match tests.len() {
            0 => "the test run was interfered with".to_owned(),
            number => format!("no proof that {} ran as locked", count(number, "test")),
        };
        Finding {
            place: tests.first().map(|id| place_of(id)),
            tests,
            ..Finding::new("run/no-proof", Exit::Tampered, title)
        }
        .note(reason)
        .remedy("remove whatever skips, replaces or cuts short the locked tests, and fix the code instead")
    };
    by_reason.into_iter().map(finding).collect()
}

/// Every finding about one run of the runner called `runner`. `dispute` gives the reason for which a test is disputed.
pub fn findings<'a>(
    runner: &str,
    results: &[TestResult],
    run: &Run,
    dispute: &dyn Fn(&str) -> Option<&'a str>,
) -> Vec<Finding> {
    let with = |outcome: Verdict| results.iter().filter(move |result| result.outcome == outcome);
    let mut findings = tampering(results, &run.receipts);
    for result in with(Verdict::Failed) {
        let name = result.id.split_once("::").map_or(result.id.as_str(), |(_, name)| name);
        let finding = Finding::new(FAILED, Exit::Failing, format!("locked test `{name}` fails"));
        let finding = finding.at(place_of(&result.id)).about(result.id.clone()).evidence(tail(&result.detail, 20));
        findings.push(match dispute(&result.id) {
            Some(reason) => finding.note(format!("it is disputed: {reason}")).remedy(
                "a person decides: fix the code, change the test and run `cargo forge approve`, or run `cargo forge unlock ID`",
            ),
            None => finding.remedy(
                "fix the code under test; if the test is wrong, say why with `cargo forge dispute ID --reason TEXT`",
            ),
        });
    }
    let runner_succeeded = run.ending == Ending::Exited(0);
    if runner_succeeded && with(Verdict::Failed).next().is_some() {
        let title = format!("{runner} reported success although locked tests failed");
        findings.push(
            Finding::new("run/exit-status", Exit::Tampered, title).remedy("remove whatever rewrites the exit status"),
        );
    }
    let expected_failure = with(Verdict::KnownFailure).next().is_some();
    let reason = match &run.broken {
        Some(reason) if with(Verdict::NotRun).next().is_some() || findings.is_empty() => Some(reason.clone()),
        None if findings.is_empty() && !runner_succeeded && !expected_failure => Some(format!("it {}", run.ending)),
        _ => None,
    };
    if let Some(reason) = reason {
        let (summary, more) = reason.split_once('\n').unwrap_or((&reason, ""));
        let finding = Finding::new("run/broken", Exit::Failing, format!("{runner} did not complete: {summary}"));
        let output = tail(if more.trim().is_empty() { &run.log } else { more }, 40);
        let tests = with(Verdict::NotRun).map(|result| result.id.clone()).collect();
        findings.push(Finding {
            tests,
            ..finding.evidence(output).remedy("fix that, then run `cargo forge verify` again")
        });
    }
    findings
}

fn place_of(id: &str) -> Place {
    Place::file(id.split_once("::").map_or(id, |(file, _)| file))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict_on(test: LockedTest, outcomes: &[(&str, Outcome)], broken: bool) -> Verdict {
        let receipt =
            |(case, outcome): &(&str, Outcome)| Receipt { case: (*case).into(), ..Receipt::new("", *outcome, "") };
        results("", &[test], &outcomes.iter().map(receipt).collect::<Vec<_>>(), broken)[0].outcome
    }

    #[test]
    fn silence_is_tampering_unless_the_run_broke() {
        assert_eq!(verdict_on(LockedTest::default(), &[], false), Verdict::Tampered);
        assert_eq!(verdict_on(LockedTest::default(), &[], true), Verdict::NotRun);
    }

    #[test]
    fn a_passing_retry_does_not_erase_a_failure() {
        let outcomes = [("", Outcome::Failed), ("", Outcome::Passed)];
        assert_eq!(verdict_on(LockedTest::default(), &outcomes, false), Verdict::Failed);
    }

    #[test]
    fn every_case_needs_a_receipt() {
        let test = LockedTest { cases: 2, ..LockedTest::default() };
        assert_eq!(
            verdict_on(test.clone(), &[("a", Outcome::Passed), ("a", Outcome::Passed)], false),
            Verdict::Tampered
        );
        assert_eq!(verdict_on(test, &[("a", Outcome::Passed), ("b", Outcome::Passed)], false), Verdict::Passed);
    }

    #[test]
    fn only_a_sealed_condition_excuses_a_skip() {
        let conditional = LockedTest { condition: Some("windows".into()), ..LockedTest::default() };
        assert_eq!(verdict_on(conditional, &[("", Outcome::Skipped)], false), Verdict::NotHere);
        assert_eq!(verdict_on(LockedTest::default(), &[("", Outcome::Skipped)], false), Verdict::Tampered);
    }
}
