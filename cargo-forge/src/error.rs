//! Exit codes, and the one error type: a cause, perhaps a place, and a remedy.

use std::fmt;

/// The exit codes are a contract. A greater one outranks a lesser.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(from = "u8", into = "u8")]
pub enum Exit {
    #[default]
    Good = 0,
    /// Tests fail or do not compile, findings are open, or locks are out of date.
    Failing = 1,
    CannotJudge = 2,
    Tampered = 3,
}

impl From<u8> for Exit {
    fn from(code: u8) -> Self {
        [Self::Good, Self::Failing, Self::CannotJudge].get(usize::from(code)).copied().unwrap_or(Self::Tampered)
    }
}

impl From<Exit> for u8 {
    fn from(exit: Exit) -> Self {
        exit as Self
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Why a command could not judge.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    pub remedy: Option<String>,
    /// A path from the repository's root, and a line counted from 1.
    pub place: Option<(String, usize)>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), remedy: None, place: None }
    }

    #[must_use]
    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    #[must_use]
    pub fn at(self, file: &str, line: usize) -> Self {
        Self { place: Some((file.to_owned(), line)), ..self }
    }

    /// A source or settings file that does not parse.
    pub fn syntax(file: &str, line: usize, detail: impl fmt::Display) -> Self {
        Self::new(format!("{file} does not parse: {detail}")).at(file, line).remedy("fix the syntax error")
    }

    pub fn too_deep(file: &str, line: usize) -> Self {
        Self::new(format!("{file} nests deeper than the limit of {} levels", crate::syntax::DEPTH_LIMIT))
            .at(file, line)
            .remedy("split the expression, or move the data into a data file")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Turns a foreign error into an [`Error`] that says what was being attempted.
pub trait Context<T> {
    /// `attempt` completes "cannot …".
    fn cannot(self, attempt: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for std::result::Result<T, E> {
    fn cannot(self, attempt: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|cause| Error::new(format!("cannot {}: {cause}", attempt())))
    }
}

/// Adds the way out to the error of a result.
pub trait Remedy {
    #[must_use]
    fn remedy(self, remedy: impl Into<String>) -> Self;
}

impl<T> Remedy for Result<T> {
    fn remedy(self, remedy: impl Into<String>) -> Self {
        self.map_err(|error| error.remedy(remedy))
    }
}
