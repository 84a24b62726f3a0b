//! Puts a failure into words, and into a test.

use super::catalog::{ERROR_OF, Wrapper};
use super::judge::{Case, Precedent, Strength, Symptom};
use super::package::Package;
use super::replay;
use super::write::{self, File, Guard, Test};
use crate::harden::lane::{Hypothesis, Lead};
use crate::paths;
use crate::report::TestResult;

const LONGEST_MESSAGE: usize = 160;
const LONGEST_NAME: usize = 40;
const LONGEST_LEAD: usize = 2000;

/// How a symptom is spoken of.
struct Wording {
    /// Ends the name of the test.
    promise: &'static str,
    /// Follows the name of the function.
    complaint: &'static str,
    fix: &'static str,
}

fn wording(symptom: Symptom) -> Wording {
    let (promise, complaint, fix) = match symptom {
        Symptom::Overflow => ("does_not_overflow", "overflows", "use checked, saturating or wider arithmetic"),
        Symptom::DivisionByZero => ("does_not_divide_by_zero", "divides by zero", "handle a zero before dividing"),
        Symptom::OutOfBounds => ("stays_in_bounds", "indexes out of bounds", "check the length first, or use `get`"),
        Symptom::CharBoundary => {
            ("handles_multibyte_text", "cuts a character in two", "slice at offsets from `char_indices`, or use `get`")
        }
        Symptom::Assumption | Symptom::Expectation | Symptom::Unimplemented => {
            ("does_not_panic", "panics", "handle the case that the code takes to be impossible")
        }
        Symptom::Check => ("does_not_panic", "fails its own check", "refuse or repair the value where it comes in"),
        Symptom::RoundTrip => ("round_trips", "does not round-trip", "make both directions agree on this value"),
        Symptom::Hang => ("finishes", "never returns", "make each turn of the loop advance, or leave it"),
        Symptom::Memory => ("keeps_memory_bounded", "exhausts memory", "bound the allocation by the size of the input"),
        Symptom::StackOverflow => ("does_not_overflow_the_stack", "overflows the stack", "limit the depth, or iterate"),
        Symptom::Crash => ("does_not_crash", "crashes the process", "check the conditions of the unsafe code first"),
    };
    Wording { promise, complaint, fix }
}

pub struct Draft<'a> {
    pub case: &'a Case<'a>,
    pub guard: Guard,
    /// Its test does not build with the library's default features.
    pub needs_features: bool,
    /// Its calls returned before the change, so not even a panic will do.
    pub is_regression: bool,
    pub symptom: Symptom,
}

impl<'a> Draft<'a> {
    pub fn new(case: &'a Case<'a>) -> Self {
        let guard = match case.symptom {
            Symptom::Hang => Guard::Deadline,
            Symptom::Memory if case.witness.fault.message.is_empty() => Guard::Memory,
            Symptom::StackOverflow | Symptom::Crash => Guard::Process,
            _ => Guard::None,
        };
        let symptom = if case.is_too_wide() { Symptom::Assumption } else { case.symptom };
        Self { case, guard, needs_features: false, is_regression: case.is_regression, symptom }
    }

    /// The same call, which turned out to kill an unoptimised test binary.
    pub fn contained(self, overflows_the_stack: bool) -> Self {
        let symptom = if overflows_the_stack { Symptom::StackOverflow } else { Symptom::Crash };
        Self { guard: Guard::Process, symptom, ..self }
    }

    pub fn name(&self) -> String {
        let mut function = write::snake_case(&self.case.function.label());
        if function.len() > LONGEST_NAME {
            function = write::snake_case(self.case.function.short_name());
        }
        function.truncate(LONGEST_NAME);
        let function = function.trim_matches(|char: char| !char.is_ascii_alphanumeric());
        let prefix = if function.starts_with(|char: char| char.is_ascii_lowercase()) { "" } else { "call_" };
        write::snake_case(&format!("{prefix}{function}_{}", wording(self.symptom).promise))
    }

    fn title(&self) -> String {
        format!("`{}` {}", self.case.function.label(), wording(self.symptom).complaint)
    }

    pub fn lead(&self, reason: &str, strength: Strength) -> Lead {
        let mut input = self.file("", &[]).tests[0].statements.join(" ");
        if let Some((end, _)) = input.char_indices().nth(LONGEST_LEAD) {
            input.replace_range(end.., "…");
        }
        Lead {
            title: self.title(),
            input,
            file: self.case.site().file.clone(),
            line: self.case.site().line,
            reason: reason.into(),
            rank: strength as u32 + 1,
            is_suspect: strength == Strength::Suspect,
        }
    }

    pub fn plain_test(&self, package: &Package) -> String {
        self.file(&self.name(), &[]).plain(package)
    }

    /// Its own test, then those of `others`.
    fn file(&self, name: &str, others: &[Self]) -> File {
        let mut file = File::default();
        Self::add_all(&mut file, name, std::iter::once(self).chain(others));
        file
    }

    /// Adds the tests of one finding to `file`, the first under `name`, and returns their names.
    pub fn add_all<'d>(file: &mut File, name: &str, drafts: impl IntoIterator<Item = &'d Self>) -> Vec<String>
    where
        'a: 'd,
    {
        let mut names = Vec::new();
        for (index, draft) in drafts.into_iter().enumerate() {
            let numbered = (index + 1..).map(|number| format!("{}_case_{number}", draft.name()));
            let mut choices = (index == 0).then(|| name.to_owned()).into_iter().chain(numbered);
            let name = choices.find(|name| file.tests.iter().all(|test| test.name != *name)).unwrap_or_default();
            let Case { subject, witness, .. } = draft.case;
            file.needs_features |= draft.needs_features;
            names.push(name.clone());
            file.tests.push(Test {
                name,
                about: draft.contract(),
                statements: write::statements(&subject.catalog.operations, &witness.program, &mut file.imports),
                guard: draft.guard,
                may_panic: draft.symptom == Symptom::Crash && !draft.case.can_refuse() && !draft.is_regression,
            });
        }
        names
    }

    /// Whether one of these failing tests shows the same fault: at its place, or with no place, in its function.
    pub fn is_shown_by(&self, failing: &[TestResult]) -> bool {
        let (site, name) = (self.case.site(), format!("::{}", self.name()));
        let place = format!(
            "{}:{}:",
            paths::below(&self.case.subject.package.dir, &site.file).unwrap_or(&site.file),
            site.line
        );
        let has_no_place =
            |test: &TestResult| self.guard != Guard::None || !test.detail.contains(paths::file_name(&site.file));
        failing.iter().any(|test| test.detail.contains(&place) || (test.id.contains(&name) && has_no_place(test)))
    }

    /// `others` fail elsewhere for the same reason, and need the same guard.
    pub fn hypothesis(&self, slug: String, others: &[Self], precedent: Precedent) -> Hypothesis {
        let (case, Wording { complaint, fix, .. }) = (self.case, wording(self.symptom));
        let site = case.site();
        let message: String =
            case.witness.fault.message.lines().next().unwrap_or_default().chars().take(LONGEST_MESSAGE).collect();
        let file = self.file(&slug, others);
        let also =
            others.iter().map(|other| format!(", and likewise {}:{}", other.case.site().file, other.case.site().line));
        let code = case.subject.sources.code_at(&site.file, site.line, 1);
        let within = case.place_in_a_dependency().map(|place| format!(", raised in {place}")).unwrap_or_default();
        Hypothesis {
            title: self.title(),
            severity: case.severity(),
            input: file.tests[0].statements.join(" "),
            observed: match case.witness.fault.place.is_empty() {
                true => format!("it {complaint}, in {}:{}", site.file, site.line),
                false => format!(
                    "a panic at {}:{}{within}: {}",
                    site.file,
                    site.line,
                    message.replace(char::is_control, "?")
                ),
            },
            expected: match (self.symptom, case.can_refuse()) {
                (Symptom::RoundTrip, _) => "the value comes back",
                (_, true) => "a value, or a refusal through the return type",
                (_, false) => "the call returns",
            }
            .into(),
            root_cause: format!("{}:{}: `{code}`{}", site.file, site.line, also.collect::<String>()),
            suggested_fix: fix.into(),
            file: site.file.clone(),
            line: Some(site.line),
            test: file.adversarial(case.subject.package),
            replay: replay::encode(&case.witness.program, case.subject, self.guard, precedent),
            contract: self.contract(),
            slug,
            layout: Default::default(),
        }
    }

    fn contract(&self) -> String {
        let label = self.case.function.label();
        match (self.symptom, self.case.operation.wrapper.filter(|_| self.case.can_refuse())) {
            _ if self.is_regression => format!("`{label}` used to return for this input, so it still should."),
            (Symptom::RoundTrip, _) => format!("`{label}` and its inverse should undo each other."),
            (Symptom::Hang | Symptom::Memory, _) => {
                format!("`{label}` should need little time and memory for a small input.")
            }
            (Symptom::StackOverflow | Symptom::Crash, _) => {
                format!("`{label}` is a safe function, so no input should crash the process.")
            }
            (_, Some(wrapper)) => {
                let wrapper = if self.case.operation.template.ends_with(ERROR_OF) { Wrapper::Result } else { wrapper };
                format!("`{label}` reports bad input through its `{wrapper:?}`, so it should not panic.")
            }
            (_, None) => format!("`{label}` does not document a panic for this input, so it should return."),
        }
    }
}
