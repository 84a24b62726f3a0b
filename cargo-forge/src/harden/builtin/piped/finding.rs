//! Puts each verdict into words, and each finding into a test for the project's runner.

use super::code::{Code, Reader};
use super::judge::{Doubt, Verdict};
use super::{Language, Subject, go, javascript, python, replay};
use crate::error::{Error, Result};
use crate::harden::lane::{Attack, Hypothesis, Layout, Lead};
use crate::harden::prompts::abridged;
use crate::paths;
use crate::process::{self, Limits};
use crate::report::count;
use crate::severity::Severity;
use crate::stack::{self, TestWish};
use forge_search::event::Kind;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// In one round. The others are leads until these are fixed.
const MOST_FINDINGS: usize = 24;
const TESTS_PER_FINDING: usize = 4;

/// Failures with one cause, and a test for each.
type Bug = (Vec<Verdict>, Vec<Test>);

#[derive(Clone)]
pub struct Test {
    /// In lowercase words, which each language joins in its own way.
    pub words: Vec<String>,
    pub about: String,
    pub statements: Vec<String>,
    pub imports: BTreeSet<String>,
    pub has_a_time_limit: bool,
    /// The function returns an error, so not even a deliberate panic will do.
    pub can_fail: bool,
}

pub fn report(subject: &Subject<'_>, verdicts: Vec<Verdict>) -> Result<Attack> {
    let (mut attack, mut bugs, mut locked) = (Attack::default(), Vec::<Vec<Verdict>>::new(), 0);
    let cause = |it: &Verdict| (subject.sources.item_at(&it.file, it.line), it.class().to_owned());
    for verdict in verdicts {
        let kin = bugs.iter().position(|bug| cause(&bug[0]) == cause(&verdict));
        match (verdict.doubt, kin) {
            _ if is_locked(subject, &verdict) => locked += 1,
            (Some(doubt), _) => attack.leads.push(lead(subject, &verdict, doubt.describe(), doubt as u32 + 2)),
            (None, Some(at)) => bugs[at].push(verdict),
            (None, None) if bugs.len() < MOST_FINDINGS => bugs.push(vec![verdict]),
            (None, None) => attack.leads.push(lead(subject, &verdict, "it waits until the findings are fixed", 1)),
        }
    }
    attack.notes.extend(
        (locked > 0).then(|| format!("{} found again, with a locked test that still fails", count(locked, "bug"))),
    );
    let mut names = BTreeSet::new();
    let mut files: BTreeMap<String, Vec<Bug>> = BTreeMap::new();
    for mut bug in bugs {
        bug.truncate(TESTS_PER_FINDING);
        let tests = bug.iter().map(|verdict| test(subject, verdict, &mut names)).collect();
        files.entry(test_path(subject, &bug[0])?).or_default().push((bug, tests));
    }
    for (path, bugs) in files {
        let all = Vec::from_iter(bugs.iter().flat_map(|(_, tests)| tests.iter().cloned()));
        let shared = formatted(subject, &path, test_file(subject, &path, &all));
        for (bug, tests) in bugs {
            let layout = Layout {
                path: Some(path.clone()),
                module: Some((module_name(&bug[0]), shared.clone())),
                tests: tests.iter().map(|test| name(subject.language, test)).collect(),
                ..Layout::default()
            };
            let own = if tests.len() == all.len() { shared.clone() } else { test_file(subject, &path, &tests) };
            attack.hypotheses.push(Hypothesis { test: own, layout, ..hypothesis(subject, &bug, &tests[0]) });
        }
    }
    Ok(attack)
}

fn label<'a>(subject: &'a Subject<'_>, verdict: &Verdict) -> &'a str {
    subject.function(verdict.fault.op).map_or("", |function| &function.label)
}

fn title(subject: &Subject<'_>, verdict: &Verdict) -> String {
    let complaint = match (verdict.fault.kind, subject.language) {
        _ if verdict.is_a_hang() => "never returns".to_owned(),
        (Kind::StackOverflow, _) => "overflows the stack".to_owned(),
        (Kind::Crash, _) => "crashes the process".to_owned(),
        (_, Language::Go) => "panics".to_owned(),
        _ => format!("crashes with {}", verdict.class()),
    };
    let within = subject.sources.item_at(&verdict.file, verdict.line).map(|item| &*subject.sources.items[item].name);
    let within = within.filter(|name| !name.is_empty() && !label(subject, verdict).ends_with(name));
    format!(
        "`{}` {complaint}{}",
        label(subject, verdict),
        within.map_or(String::new(), |name| format!(", in `{name}`"))
    )
}

fn lead(subject: &Subject<'_>, verdict: &Verdict, reason: &str, rank: u32) -> Lead {
    Lead {
        title: title(subject, verdict),
        input: abridged(
            &Code::of(&subject.api.catalog, subject.language, Reader::Person, &verdict.program).lines.join("\n"),
            2000,
        ),
        file: verdict.file.clone(),
        line: verdict.line,
        reason: reason.to_owned(),
        rank,
        is_suspect: verdict.doubt == Some(Doubt::Nesting),
    }
}

/// Whether a failing test shows the same fault: at its place, or with no place, by its name.
fn is_locked(subject: &Subject<'_>, verdict: &Verdict) -> bool {
    let place = format!("{}:{}", paths::file_name(&verdict.file), verdict.line);
    let name = name(subject.language, &test(subject, verdict, &mut BTreeSet::new()));
    let has_the_place =
        |text: &str| text.split(&place).skip(1).any(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
    subject.brief.failing.iter().any(|it| has_the_place(&it.detail) || (verdict.is_a_hang() && it.id.ends_with(&name)))
}

fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for char in name.chars() {
        spaced.extend((char.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
        spaced.push(char);
    }
    spaced.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_lowercase).collect()
}

fn test(subject: &Subject<'_>, verdict: &Verdict, taken: &mut BTreeSet<Vec<String>>) -> Test {
    let (label, code) =
        (label(subject, verdict), Code::of(&subject.api.catalog, subject.language, Reader::Person, &verdict.program));
    let (promise, about) = match subject.language {
        _ if verdict.is_a_hang() => ("finishes", "should need little time for a small input"),
        _ if verdict.is_a_regression => ("does not crash", "returned for this input before the change"),
        Language::Go => ("does not panic", "should return a value or an error"),
        _ => ("does not crash", "should return, or refuse its input on purpose"),
    };
    let numbered = (1..).map(|number| {
        words(&format!("{label} {promise} {}", if number > 1 { number.to_string() } else { String::new() }))
    });
    Test {
        words: numbered.into_iter().find(|name| taken.insert(name.clone())).unwrap_or_default(),
        about: format!("`{label}` {about}."),
        statements: code.lines,
        imports: code.imports,
        has_a_time_limit: verdict.is_a_hang(),
        can_fail: subject.api.catalog.operations[verdict.fault.op].can_fail,
    }
}

pub fn name(language: Language, test: &Test) -> String {
    match language {
        Language::Go => {
            test.words.iter().fold("Test".to_owned(), |name, word| name + &word[..1].to_uppercase() + &word[1..])
        }
        Language::Python => format!("test_{}", test.words.join("_")),
        Language::JavaScript => test.words.join(" "),
    }
}

fn module_name(verdict: &Verdict) -> String {
    let mut steps = verdict.file.rsplit('/').map(|step| step.split('.').next().unwrap_or(step));
    let name = steps.find(|step| !["__init__", "index"].contains(step)).map(words).unwrap_or_default().join("_");
    if name.starts_with(char::is_alphabetic) { name } else { "api".to_owned() }
}

/// The tests of one module's bugs share a file.
fn test_path(subject: &Subject<'_>, verdict: &Verdict) -> Result<String> {
    let brief = subject.brief;
    let called =
        subject.function(verdict.fault.op).and_then(|it| it.item).map(|item| &*subject.sources.items[item].file);
    let stack = stack::named(brief.stack).ok_or_else(|| Error::new(format!("{} is no runner", brief.stack)))?;
    let wish = TestWish {
        slug: &module_name(verdict),
        round: brief.round,
        dir: brief.test_dir,
        subject: called.or(Some(&verdict.file)),
    };
    stack.test_path(brief.with_tests, brief.project, &wish)
}

fn test_file(subject: &Subject<'_>, path: &str, tests: &[Test]) -> String {
    match subject.language {
        Language::Go => go::test_file(subject, path, tests),
        Language::Python => python::test_file(subject, tests),
        Language::JavaScript => javascript::test_file(subject, path, tests),
    }
}

/// `text` as the first of the project's formatters that works leaves it.
fn formatted(subject: &Subject<'_>, path: &str, text: String) -> String {
    let format = |formatter| {
        let mut command = process::copy_of(formatter);
        command.args((subject.language != Language::Go).then(|| subject.sources.root.join(path)));
        let mut command = subject.brief.confinement.wrap(command, &[subject.launch.scratch.path()]);
        let finished =
            process::run_with_input(&mut command, &Limits::time(Duration::from_secs(30)), text.clone().into()).ok()?;
        (finished.succeeded() && !finished.stdout.is_empty()).then_some(finished.stdout)
    };
    subject.launch.formatters.iter().find_map(format).unwrap_or(text)
}

fn hypothesis(subject: &Subject<'_>, bug: &[Verdict], test: &Test) -> Hypothesis {
    let verdict @ Verdict { file, line, fault, .. } = &bug[0];
    let also: String = bug[1..].iter().map(|other| format!(", and likewise line {}", other.line)).collect();
    let message = fault.message.lines().next().unwrap_or("it does not finish").replace(char::is_control, "?");
    Hypothesis {
        title: title(subject, verdict),
        slug: test.words.join("_"),
        severity: if verdict.is_a_regression || verdict.is_a_hang() || test.can_fail {
            Severity::High
        } else {
            Severity::Medium
        },
        input: test.statements.join("\n"),
        observed: format!("{message}, at {file}:{line}"),
        expected: "a value, or a deliberate error".into(),
        contract: test.about.clone(),
        root_cause: format!("{file}:{line}: `{}`{also}", abridged(subject.sources.line(file, *line), 160)),
        suggested_fix: match fault.kind {
            _ if verdict.is_a_hang() => "make each turn of the loop advance, or refuse the input first",
            Kind::StackOverflow => "limit the depth, or iterate",
            _ => "handle this case, or refuse it before this line",
        }
        .into(),
        file: file.clone(),
        line: Some(*line),
        replay: replay::encode(&subject.api.catalog, &verdict.program),
        ..Hypothesis::default()
    }
}
