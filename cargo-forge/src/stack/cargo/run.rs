//! Runs locked tests by their exact names, one target at a time.

use super::build::{Build, cargo_test, lock_build_cache};
use super::evidence::{self, OwnReceipts};
use super::libtest::{Report, Status};
use crate::error::Result;
use crate::process::{Ending, Finished};
use crate::seal::rust::selector::Selector;
use crate::stack::{LockedTest, Outcome, Receipt, Run, Session};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// How many bytes of test names go on one command line.
const NAMES_LIMIT: usize = if cfg!(windows) { 24_000 } else { 200_000 };

pub fn locked_tests(session: &Session<'_>) -> Result<Run> {
    let _turn = lock_build_cache(session);
    let mut runner = Runner {
        session,
        run: Run {
            receipts: Vec::new(),
            broken: None,
            ending: Ending::Exited(0),
            died_in_a_test: false,
            log: String::new(),
        },
    };
    let mut batches: BTreeMap<(&str, bool), Vec<&LockedTest>> = BTreeMap::new();
    for test in session.tests {
        batches.entry((Selector::parse(&test.selector).target, test.known_failure)).or_default().push(test);
    }
    let (build, left_out) = build_targets(session, batches.keys().map(|(target, _)| *target).collect())?;
    if let Some(build) = build.filter(|build| build.failure().is_some()) {
        runner.run.broken = build.failure();
        runner.note(&build.finished);
    } else if let Some(script) = session.shell_command {
        runner.users_command(script)?;
    } else {
        for ((target, is_known_failure), tests) in batches {
            let report = if left_out.contains(target) {
                Report { is_complete: true, ..Report::default() }
            } else {
                runner.target(target, &tests, is_known_failure)?
            };
            tests.iter().for_each(|test| runner.judge(test, evidence::reported(test, &report), report.is_complete));
        }
    }
    let objections = OwnReceipts::read(session).objections(session, &runner.run.receipts);
    runner.run.receipts.extend(objections);
    Ok(runner.run)
}

/// Builds those of `targets` that have their features, if any do, and names the others.
fn build_targets<'t>(
    session: &Session<'_>,
    mut targets: BTreeSet<&'t str>,
) -> Result<(Option<Build>, HashSet<&'t str>)> {
    let mut left_out = HashSet::new();
    while !targets.is_empty() {
        let flags: Vec<String> = targets.iter().map(|target| format!("--{target}")).collect();
        let build = Build::fresh(session, &flags)?;
        let Some(&refused) = targets.iter().find(|target| lacks_features(&build.finished, target)) else {
            return Ok((Some(build), left_out));
        };
        targets.remove(refused);
        left_out.insert(refused);
    }
    Ok((None, left_out))
}

/// Whether cargo refused a target for its `required-features`, which its tests have as a condition.
fn lacks_features(build: &Finished, target: &str) -> bool {
    let refuses =
        |line: &str, name: &str| line.contains(&format!("target `{name}` ")) && line.contains("requires the features");
    target
        .split_once('=')
        .is_some_and(|(_, name)| !build.succeeded() && build.stderr.lines().any(|line| refuses(line, name)))
}

struct Runner<'a> {
    session: &'a Session<'a>,
    run: Run,
}

impl Runner<'_> {
    fn note(&mut self, finished: &Finished) {
        self.run.log += &finished.log();
        if self.run.ending == Ending::Exited(0) {
            self.run.ending = finished.ending;
        }
    }

    fn judge(&mut self, test: &LockedTest, receipts: Vec<Receipt>, is_complete: bool) {
        if receipts.is_empty() && is_complete && test.condition.is_some() {
            self.run.receipts.push(Receipt::new(&test.id, Outcome::NotHere, "it is not in this build"));
        }
        self.run.receipts.extend(receipts);
    }

    fn harness(&self, target: &str, arguments: &[&str]) -> Result<Finished> {
        let mut command = cargo_test(self.session, &[format!("--{target}")]);
        command.arg("--").args(arguments);
        self.session.execute(command)
    }

    fn target(&mut self, target: &str, tests: &[&LockedTest], is_known_failure: bool) -> Result<Report> {
        let selectors: Vec<Selector<'_>> = tests.iter().map(|test| Selector::parse(&test.selector)).collect();
        let with_cases: HashSet<&str> = selectors.iter().filter(|it| it.has_cases).map(|it| it.name).collect();
        let listing = if with_cases.is_empty() { String::new() } else { self.harness(target, &["--list"])?.stdout };
        let is_case = |name: &&str| name.match_indices("::").any(|(end, _)| with_cases.contains(&name[..end]));
        let cases = listing.lines().filter_map(|line| line.strip_suffix(": test")).filter(is_case);
        let names: Vec<&str> = selectors.iter().map(|it| it.name).chain(cases).collect();
        let longest = names.iter().map(|name| name.len() + 1).max().unwrap_or(1);
        let mut report = Report { is_complete: true, ..Report::default() };
        for names in names.chunks((NAMES_LIMIT / longest).max(1)) {
            // `#[adversarial]` has a known failure ignored, so that the plain command stays green.
            self.run_through(target, names.to_vec(), is_known_failure.then_some("--include-ignored"), &mut report)?;
        }
        Ok(report)
    }

    /// A test that kills its program takes the others with it. Those are run again in turn, which shows the culprit.
    fn run_through(&mut self, target: &str, mut names: Vec<&str>, flag: Option<&str>, all: &mut Report) -> Result<()> {
        let mut in_turn = names.len() == 1;
        while !names.is_empty() {
            let flags = ["--exact", "--show-output", "--format=pretty", "--color=never"].into_iter();
            let flags = flags.chain(flag).chain(in_turn.then_some("--test-threads=1"));
            let finished = self.harness(target, &flags.chain(names.iter().copied()).collect::<Vec<_>>())?;
            self.note(&finished);
            let mut report = Report::parse(&finished.stdout);
            let has_died = !report.is_complete && !finished.succeeded();
            let culprit = report.running.take().filter(|name| has_died && in_turn && names.contains(&&**name));
            if let Some(name) = &culprit {
                report.statuses.insert(name.clone(), Status::Failed);
                report.output.insert(name.clone(), crash_reason(&finished));
            }
            // The message of a failure is printed only at the end, so one without it is run again too.
            let is_settled = |name: &str| {
                report
                    .statuses
                    .get(name)
                    .is_some_and(|it| *it != Status::Failed || report.output.contains_key(name) || in_turn)
            };
            names.retain(|name| !is_settled(name));
            for (name, status) in report.statuses {
                all.statuses.entry(name).and_modify(|worst| *worst = status.max(*worst)).or_insert(status);
            }
            all.output.extend(report.output);
            let is_stuck = finished.ending == Ending::TimedOut || (in_turn && culprit.is_none());
            if !has_died || is_stuck {
                all.is_complete &= report.is_complete;
                if has_died && !names.is_empty() {
                    self.run.broken.get_or_insert_with(|| crash_reason(&finished));
                }
                break;
            }
            in_turn = true;
        }
        Ok(())
    }

    fn users_command(&mut self, script: &str) -> Result<()> {
        let mut command = self.session.shell(script);
        command.env("CARGO_TERM_COLOR", "never").env("INSTA_UPDATE", "no");
        let finished = self.session.execute(command)?;
        self.note(&finished);
        let (report, own_receipts) = (Report::parse(&finished.log()), OwnReceipts::read(self.session));
        let mut is_silent = false;
        for test in self.session.tests {
            let receipts = Some(evidence::reported(test, &report))
                .filter(|it| !it.is_empty())
                .unwrap_or_else(|| own_receipts.receipts(test));
            is_silent |= receipts.is_empty() && !Selector::parse(&test.selector).is_attributed;
            self.judge(test, receipts, finished.succeeded());
        }
        if !finished.succeeded() {
            self.run.broken = Some(format!("`{script}` {}", finished.ending));
        } else if is_silent && report.is_complete && report.statuses.is_empty() {
            self.run.broken = Some(format!("`{script}` does not name the tests that it runs; leave out `--quiet`"));
        }
        Ok(())
    }
}

/// How a test program ended that did not finish its report.
fn crash_reason(finished: &Finished) -> String {
    if finished.ending == Ending::TimedOut {
        return "the test program did not finish in time".to_owned();
    }
    let after_announcement = |stderr| Some(str::split_once(stderr, "     Running ")?.1.split_once('\n')?.1);
    let stderr = after_announcement(&finished.stderr).unwrap_or(&finished.stderr);
    let (own, cargos) = stderr.split_once("error: test failed").unwrap_or((stderr, ""));
    let cause = cargos.lines().find_map(|line| line.rsplit_once("` (")?.1.strip_suffix(')')).unwrap_or("no summary");
    format!("the test program ended early ({cause})\n{}", evidence::failure(own)).trim_end().to_owned()
}
