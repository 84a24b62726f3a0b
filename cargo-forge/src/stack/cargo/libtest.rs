//! Reads what the standard test harness prints. Its JSON format is not stable, so this is the text.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Passed,
    Ignored,
    Failed,
}

/// The report of one test program, or of several in a row.
#[derive(Debug, Default)]
pub struct Report {
    pub statuses: BTreeMap<String, Status>,
    /// What each failed test printed, with its panic.
    pub output: BTreeMap<String, String>,
    /// The harness printed its summary, so a test that it did not name is not in the program.
    pub is_complete: bool,
    /// The last test that was announced and has no result. Tests are announced only when they run one at a time.
    pub running: Option<String>,
}

#[derive(PartialEq)]
enum Section {
    Progress,
    Successes,
    Failures,
}

impl Report {
    pub fn parse(text: &str) -> Self {
        let (mut report, mut section) = (Self::default(), Section::Progress);
        let mut printing: Option<&str> = None;
        for line in text.lines() {
            let header = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"));
            match line {
                "successes:" => (section, printing) = (Section::Successes, None),
                "failures:" => (section, printing) = (Section::Failures, None),
                _ if header.is_some() && section != Section::Progress => printing = header,
                _ if printing.is_some() => {
                    if let Some(name) = printing.filter(|_| section == Section::Failures) {
                        report.output.entry(name.to_owned()).or_default().extend([line, "\n"]);
                    }
                }
                _ if line.starts_with("test result: ") => {
                    (section, report.is_complete, report.running) = (Section::Progress, true, None)
                }
                _ if section == Section::Progress => report.progress(line),
                // The closing lists hold even where a child process wrote into the middle of a progress line.
                _ => {
                    let status = if section == Section::Failures { Status::Failed } else { Status::Passed };
                    line.strip_prefix("    ").into_iter().for_each(|name| report.record(name, status));
                }
            }
        }
        report
    }

    fn progress(&mut self, line: &str) {
        if line.starts_with("running ") && line.ends_with(['t', 's']) && line.split(' ').count() == 3 {
            self.is_complete = false;
        }
        if let Some((status, name)) = nextest_line(line) {
            return self.record(name, status);
        }
        let Some((name, result)) = line.split_once("test ").and_then(|(_, rest)| rest.split_once(" ... ")) else {
            return;
        };
        let name = name.trim_end_matches(" - should panic");
        match result {
            "ok" => self.record(name, Status::Passed),
            "FAILED" => self.record(name, Status::Failed),
            _ if result.starts_with("ignored") => self.record(name, Status::Ignored),
            _ => self.running = Some(name.to_owned()),
        }
    }

    fn record(&mut self, name: &str, status: Status) {
        let worst = self.statuses.entry(name.to_owned()).or_insert(status);
        *worst = status.max(*worst);
    }
}

/// `PASS [   0.004s] (1/3) crate::target name`, for a `--cmd` that runs nextest.
fn nextest_line(line: &str) -> Option<(Status, &str)> {
    let (word, rest) = line.trim_start().split_once(" [")?;
    let status = match word {
        "PASS" | "LEAK" => Status::Passed,
        "FAIL" | "TIMEOUT" | "ABORT" | "SIGABRT" | "SIGSEGV" => Status::Failed,
        _ => return None,
    };
    Some((status, rest.split_once("s] ")?.1.rsplit(' ').next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_test_prints_is_not_taken_for_a_result() {
        let report = Report::parse(
            "running 2 tests\ntest a - should panic ... ok\ntest b ... FAILED\n\nfailures:\n\n---- b stdout ----\n\
             test c ... ok\n    d\nboom\n\nfailures:\n    b\n\ntest result: FAILED. 1 passed\n",
        );
        assert_eq!(Vec::from_iter(report.statuses), [("a".into(), Status::Passed), ("b".into(), Status::Failed)]);
        assert!(report.is_complete && report.output["b"].contains("boom"));
    }

    #[test]
    fn a_line_that_a_child_process_broke_is_made_good_by_the_closing_list() {
        let report = Report::parse("test a ... noise\nok\n\nsuccesses:\n\nsuccesses:\n    a\n\ntest result: ok.\n");
        assert_eq!((report.statuses["a"], report.running), (Status::Passed, None));
    }

    #[test]
    fn a_program_that_dies_leaves_the_running_test() {
        let report = Report::parse("running 2 tests\ntest a ... ok\ntest b ... ");
        assert_eq!((report.is_complete, report.running.as_deref()), (false, Some("b")));
    }
}
