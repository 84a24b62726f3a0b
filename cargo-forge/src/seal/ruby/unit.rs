//! Units: the statements and scope headers that a file is split into, each of which is sealed separately.

use super::mentions::Mentions;
use crate::seal::Part;
use std::sync::Arc;

/// What kind of code a unit is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Form {
    /// The first line of a `describe` or `context`.
    Group,
    /// The first line of a shared group, with the name that includes it.
    Shared(String),
    /// The first line of a class or module.
    Class { name: String, path: String, superclass: Option<String>, runs_tests: bool },
    /// A loop, a condition or another block around tests. What it defines belongs to the group around it.
    Wrapper,
    /// A test that runs where it is written.
    Example,
    /// A test that runs where its shared group or module is included.
    Lent,
    /// It includes the modules or the shared group with these names.
    Mixin(Vec<String>),
    /// It calls this method of its group, which may define tests.
    Macro(String),
    #[default]
    Statement,
}

/// What a method defines when a group calls it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Makes {
    #[default]
    NoTests,
    OnlyTests,
    TestsAndSetUp,
}

/// One statement or scope header. Indexes are of other units of the same file.
#[derive(Debug, Default)]
pub struct Unit {
    pub form: Form,
    /// Missing where the unit only gives structure, as a namespace does.
    pub part: Option<Arc<Part>>,
    /// Its name as a test, unique in the file.
    pub title: String,
    /// Of its code, where its name or that of a test in it may need one.
    pub fingerprint: Option<forge_lock::Digest>,
    pub lines: (usize, usize),
    pub mentions: Mentions,
    /// The unit directly around it.
    pub parent: Option<usize>,
    /// The group or class that must be in use for `always` and `keys` to count. `None` for the top level.
    pub scope: Option<usize>,
    /// It takes effect without being named.
    pub always: bool,
    /// The names whose mention makes it part of a test's seal.
    pub keys: Vec<String>,
    /// The same, but adding the unit later is not a change.
    pub weak_keys: Vec<String>,
    /// The same as `keys`, from any scope.
    pub global_keys: Vec<String>,
    /// It takes effect on every test of the process.
    pub disturbs: bool,
    /// It is part of the runner's configuration, so it can reach tests in other files.
    pub configures: bool,
    /// The process-wide name that it defines. Another file that defines the same replaces it.
    pub claim: Option<String>,
    pub makes: Makes,
    /// The new name that it gives to `it_behaves_like`.
    pub inclusion_alias: Option<String>,
    /// Why the tests that it applies to may not be defined or selected.
    pub condition: Option<String>,
}

impl Unit {
    /// Whether it is a test, or may define tests, depending on the files that are loaded with it.
    pub fn may_be_test(&self) -> bool {
        matches!(self.form, Form::Example | Form::Mixin(_) | Form::Macro(_) | Form::Class { .. })
    }

    /// Whether it is the first line of something that has members.
    pub fn is_scope(&self) -> bool {
        matches!(self.form, Form::Group | Form::Shared(_) | Form::Class { .. })
    }
}
