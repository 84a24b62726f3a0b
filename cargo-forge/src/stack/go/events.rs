//! What `go test` said, read from its JSON or its verbose text.

use serde::Deserialize;
use std::collections::BTreeMap;

/// Starts the lines that the testing package itself prints under `-test.v=test2json`.
const FRAME: char = '\x16';

/// The most output that is kept as the detail of one test.
const DETAIL_LIMIT: usize = 16 << 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Running,
    /// A parallel test that waits for its turn.
    Paused,
    Passed,
    Failed,
    Skipped,
}

#[derive(Debug, Default)]
pub struct Test {
    pub state: State,
    pub output: String,
}

impl Test {
    pub fn is_unfinished(&self) -> bool {
        matches!(self.state, State::Running | State::Paused)
    }
}

#[derive(Debug, Default)]
pub struct Package {
    /// By full name, so that subtests follow their parent.
    pub tests: BTreeMap<String, Test>,
    /// Whether the go command reported `ok`, if it reported anything.
    pub succeeded: Option<bool>,
    /// The test program printed its closing `PASS` or `FAIL`.
    pub concluded: bool,
    pub cached: bool,
    /// What was printed outside any test.
    pub output: String,
    current: String,
}

#[derive(Debug, Default)]
pub struct Transcript {
    pub packages: BTreeMap<String, Package>,
    pub build_errors: String,
    /// For people: everything but the lines about tests that went well.
    pub log: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
}

impl Transcript {
    pub fn read(stdout: &str) -> Self {
        let mut transcript = Self::default();
        // In text, a package is named only by the line that ends its output.
        let mut unnamed = Package::default();
        let is_framed = stdout.contains(FRAME);
        for line in stdout.lines() {
            match line.starts_with('{').then(|| serde_json::from_str::<Event>(line).ok()).flatten() {
                Some(event) if !event.action.is_empty() => transcript.event(&event),
                _ => transcript.text(line, is_framed, &mut unnamed),
            }
        }
        transcript.packages.values_mut().for_each(Package::drop_inner_failures);
        transcript
    }

    fn event(&mut self, event: &Event) {
        self.show(&event.output);
        if event.action == "build-output" {
            self.build_errors += &event.output;
        }
        if event.package.is_empty() {
            return;
        }
        let package = self.packages.entry(event.package.clone()).or_default();
        match (&*event.action, &*event.test) {
            ("pass" | "skip" | "fail", "") => package.succeeded = Some(event.action != "fail"),
            ("output", "") => {
                package.cached |= summary(&event.output).is_some() && event.output.contains("(cached)");
                package.print("", &event.output);
            }
            // When a clean exit cuts a test short, the go command gives the package's result under that test's name.
            ("pass", test) if package.tests.get(test).is_some_and(Test::is_unfinished) => {
                package.succeeded = Some(true)
            }
            ("output", test) => match status(&event.output).filter(|(name, _)| *name == test) {
                Some((_, state)) => package.update(test, state),
                None => package.print(test, &event.output),
            },
            _ => {}
        }
    }

    fn text(&mut self, line: &str, is_framed: bool, package: &mut Package) {
        let (printed, own) = match line.split_once(FRAME) {
            Some((printed, own)) => (printed, Some(own)),
            None if !is_framed && (status(line).is_some() || line.starts_with("=== NAME")) => ("", Some(line)),
            None => (line, None),
        };
        self.show(&format!("{}\n", line.replace(FRAME, "")));
        if let Some((name, succeeded)) = summary(printed) {
            package.succeeded = Some(succeeded);
            package.cached = line.contains("(cached)");
            self.packages.insert(name.to_owned(), std::mem::take(package));
        } else if !printed.is_empty() {
            package.print(&package.current.clone(), &format!("{printed}\n"));
        }
        match own.map(|own| (own, status(own))) {
            Some((_, Some((name, state)))) => package.update(name, state),
            Some((own, None)) => match own.strip_prefix("=== NAME") {
                Some(name) => name.trim().clone_into(&mut package.current),
                None => package.print("", own),
            },
            None => {}
        }
    }

    fn show(&mut self, output: &str) {
        let is_routine = status(output).is_some_and(|(_, state)| !matches!(state, State::Failed | State::Skipped));
        if !is_routine && !output.starts_with("=== NAME") {
            self.log += output;
        }
    }
}

impl Package {
    /// A subtest that fails takes its parent with it. One that did not was part of a run that its parent made with
    /// `testing.RunTests`, and judged.
    fn drop_inner_failures(&mut self) {
        let has_passed = |name: &str| self.tests.get(name).is_some_and(|test| test.state == State::Passed);
        let is_inner = |(name, test): &(&String, &Test)| {
            test.state == State::Failed && name.split_once('/').is_some_and(|(top, _)| has_passed(top))
        };
        for name in self.tests.iter().filter(is_inner).map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.tests.remove(&name);
        }
    }

    fn update(&mut self, name: &str, state: State) {
        let test = self.tests.entry(name.to_owned()).or_default();
        // With `-count`, one failure among the repeats stands.
        if test.state != State::Failed {
            test.state = state;
        }
        name.clone_into(&mut self.current);
    }

    fn print(&mut self, test: &str, output: &str) {
        let is_closing = matches!(output.trim_end(), "PASS" | "FAIL");
        self.concluded |= is_closing;
        let kept = self.tests.get_mut(test).map_or(&mut self.output, |test| &mut test.output);
        if kept.len() < DETAIL_LIMIT && !is_closing && summary(output).is_none() {
            *kept += output;
        }
    }

    /// The subtests of `name`, at every depth.
    pub fn below<'a>(&'a self, name: &str) -> impl Iterator<Item = (&'a String, &'a Test)> + use<'a> {
        self.tests.range(format!("{name}/")..format!("{name}0"))
    }
}

/// A line such as `--- PASS: TestSort/stable (0.00s)`.
fn status(line: &str) -> Option<(&str, State)> {
    let line = line.trim_start_matches(' ');
    let starts = [
        ("=== RUN ", State::Running),
        ("=== CONT ", State::Running),
        ("=== PAUSE ", State::Paused),
        ("--- PASS: ", State::Passed),
        ("--- FAIL: ", State::Failed),
        ("--- SKIP: ", State::Skipped),
    ];
    starts.into_iter().find_map(|(start, state)| Some((line.strip_prefix(start)?.split_whitespace().next()?, state)))
}

/// The go command's last line for a package: its import path, and whether it went well.
fn summary(line: &str) -> Option<(&str, bool)> {
    let (result, rest) = line.split_once('\t')?;
    let name = rest.split_whitespace().next()?;
    ["ok  ", "?   ", "FAIL"].contains(&result).then_some((name, result != "FAIL"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_event_without_its_line_leaves_the_test_unfinished() {
        let stdout = r#"{"Action":"output","Package":"p","Test":"TestA","Output":"=== RUN   TestA\n"}
{"Action":"pass","Package":"p","Test":"TestA"}"#;
        let package = &Transcript::read(stdout).packages["p"];
        assert_eq!(
            (package.tests["TestA"].state, package.succeeded, package.concluded),
            (State::Running, Some(true), false)
        );
    }

    #[test]
    fn framed_text_ignores_what_a_test_prints_and_finds_its_package() {
        let stdout =
            "\x16=== RUN   TestA\n--- PASS: TestB (0.00s)\nhalf\x16--- FAIL: TestA (0.00s)\n\x16FAIL\nFAIL\tp\t0.1s\n";
        let package = &Transcript::read(stdout).packages["p"];
        assert_eq!(package.tests.keys().collect::<Vec<_>>(), ["TestA"]);
        assert_eq!((package.tests["TestA"].state, package.concluded), (State::Failed, true));
        assert_eq!(package.tests["TestA"].output, "--- PASS: TestB (0.00s)\nhalf\n");
    }
}
