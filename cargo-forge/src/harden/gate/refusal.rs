//! Why a test proves nothing, in words that tell its author what to mend.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    NoTest,
    Misplaced(String),
    DoesNotBuild(String),
    Passes,
    NoSubject,
    Constant(String),
    /// It failed before it reached the code, or by a mistake of its own.
    Errored(String),
    /// It would not fail like that in the user's tree.
    Confined(String),
    DidNotRun(String),
    Flaky(String),
    Meddles(String),
    Duplicate(String),
    /// It fails otherwise without these files, which its author had and the project would not.
    NeedsMore(String),
    /// Its author took it back, after this.
    Withdrawn(Box<Self>),
    TooMany,
}

impl Refusal {
    /// Whether nothing is left to prove: the code held, or the bug is known.
    pub fn settles_the_claim(&self) -> bool {
        matches!(self, Self::Passes | Self::Duplicate(_) | Self::Withdrawn(_))
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NoTest => write!(f, "it names no test that the runner would run"),
            Self::Misplaced(why) => write!(f, "it is in the wrong place: {why}"),
            Self::DoesNotBuild(error) => write!(f, "it does not build or finish: {error}"),
            Self::Passes => write!(f, "it passes"),
            Self::NoSubject => write!(f, "it uses none of the project's code or programs, or only mocks of them"),
            Self::Constant(statement) => write!(f, "its outcome does not depend on the code: {statement}"),
            Self::Errored(error) => write!(f, "it fails before it reaches the code, or by its own mistake: {error}"),
            Self::Confined(how) => write!(f, "the sandbox may be why it fails: {how}"),
            Self::DidNotRun(detail) => write!(f, "it did not run to its end: {detail}"),
            Self::Flaky(how) => write!(f, "it is flaky: {how}"),
            Self::Meddles(what) => write!(f, "it changes more than its own file: {what}"),
            Self::Duplicate(other) => write!(f, "it is a duplicate of {other}"),
            Self::NeedsMore(files) => write!(
                f,
                "it depends on files that cannot come with it: {files}. A test may bring new files that it names and git does not ignore, and may make others as it runs"
            ),
            Self::Withdrawn(first) => write!(f, "its Breaker withdrew it, when told that {first}"),
            Self::TooMany => write!(f, "the round had more claims than the gate takes"),
        }
    }
}

pub type OrRefused<T> = Result<T, Refusal>;
