use crate::error::{Error, Exit};
use crate::secrets;
use crate::severity::Severity;
use forge_lock::{Digest, Hasher};
use serde::{Deserialize, Serialize, Serializer};

/// One thing that is wrong, from any command.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Finding {
    /// `family/name`.
    pub rule: String,
    pub severity: Severity,
    /// What it makes the command exit with.
    #[serde(rename = "exit_code")]
    pub exit: Exit,
    pub title: String,
    pub place: Option<Place>,
    /// The ids of the locks that it concerns.
    pub tests: Vec<String>,
    /// The locked text against the present one.
    pub diff: Option<String>,
    pub evidence: Option<String>,
    pub notes: Vec<String>,
    pub remedy: String,
    /// What a waiver names. Only findings that can be waived have one.
    #[serde(serialize_with = "as_hex", skip_deserializing)]
    pub fingerprint: Option<Digest>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    /// Counted from 1.
    pub line: Option<usize>,
    /// The text of that line.
    pub source: Option<String>,
    #[serde(skip)]
    pub label: String,
}

impl Finding {
    // The rules that some formats treat specially.
    pub const ERROR: &str = "error";
    pub const RUN_FAILED: &str = "run/failed";
    pub const APPROVED: &str = "trust/approved";
    pub const FIXED: &str = "harden/fixed";

    pub fn new(rule: impl Into<String>, exit: Exit, title: impl Into<String>) -> Self {
        let severity = match exit {
            Exit::Good => Severity::Low,
            Exit::Failing | Exit::CannotJudge => Severity::High,
            Exit::Tampered => Severity::Critical,
        };
        Self { rule: rule.into(), severity, exit, title: title.into(), ..Self::default() }
    }

    /// Advice, which fails nothing.
    pub fn warning(rule: &str, title: impl Into<String>) -> Self {
        Self::new(rule, Exit::Good, title)
    }

    pub fn worst(findings: &[Self]) -> Exit {
        findings.iter().map(|finding| finding.exit).max().unwrap_or_default()
    }

    #[must_use]
    pub fn at(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    #[must_use]
    pub fn about(mut self, test: String) -> Self {
        self.tests.push(test);
        self
    }

    #[must_use]
    pub fn evidence(self, evidence: impl Into<String>) -> Self {
        Self { evidence: Some(evidence.into()).filter(|text| !text.trim().is_empty()), ..self }
    }

    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    #[must_use]
    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    /// The same, with no key in any of its text.
    #[must_use]
    pub fn masked(mut self) -> Self {
        let source = self.place.as_mut().and_then(|place| place.source.as_mut());
        let texts = [&mut self.title, &mut self.remedy].into_iter().chain(&mut self.diff).chain(&mut self.evidence);
        texts
            .chain(&mut self.notes)
            .chain(&mut self.tests)
            .chain(source)
            .for_each(|text| *text = secrets::masked(text));
        self
    }

    /// Whether it stands for an [`Error`], and not for a verdict.
    pub fn is_error(&self) -> bool {
        self.rule == Self::ERROR
    }

    /// The file that it points to, or nothing.
    pub fn file(&self) -> &str {
        self.place.as_ref().map_or("", |place| &place.file)
    }

    /// Tells this finding from others across runs, whatever line it has moved to.
    pub fn identity(&self) -> Digest {
        self.fingerprint
            .unwrap_or_else(|| Hasher::new().field(&self.rule).field(self.file()).field(&self.title).finish())
    }

    /// The title and all that follows it, as plain lines.
    pub fn message(&self) -> String {
        let tests = (!self.tests.is_empty()).then(|| super::text::some_of(&self.tests, 10));
        let parts = [&self.title].into_iter().chain(&self.diff).chain(&self.evidence).chain(&self.notes).chain(&tests);
        let parts = parts.chain([&self.remedy]).map(|part| part.trim_end()).filter(|part| !part.is_empty());
        parts.collect::<Vec<_>>().join("\n")
    }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        let place = error.place.map(|(file, line)| Place { file, line: Some(line), ..Place::default() });
        Self {
            place,
            remedy: error.remedy.unwrap_or_default(),
            ..Self::new(Self::ERROR, Exit::CannotJudge, error.message)
        }
    }
}

impl Place {
    pub fn file(file: &str) -> Self {
        Self { file: file.to_owned(), ..Self::default() }
    }

    pub fn on_line(file: &str, text: &str, line: usize) -> Self {
        let source = secrets::masked(text).lines().nth(line.saturating_sub(1)).map(|it| it.chars().take(400).collect());
        Self { line: Some(line.max(1)), source, ..Self::file(file) }
    }

    /// The line that holds the byte at `offset`.
    pub fn in_text(file: &str, text: &str, offset: usize) -> Self {
        Self::on_line(file, text, 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count())
    }

    #[must_use]
    pub fn labelled(self, label: &str) -> Self {
        Self { label: label.to_owned(), ..self }
    }
}

fn as_hex<S: Serializer>(digest: &Option<Digest>, serializer: S) -> Result<S::Ok, S::Error> {
    digest.map(|digest| digest.to_string()).serialize(serializer)
}
