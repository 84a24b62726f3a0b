//! The context of a statement: the group, class or module around it.

/// The kind of scope that a statement is written in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Home {
    #[default]
    TopLevel,
    Group,
    Shared,
    TestClass,
    Class,
    Module,
    /// A class that every test inherits from or includes.
    ExtensionPoint,
    /// A class of Ruby, a runner or the implementation.
    Foreign,
    Configuration,
}

/// Where a statement stands. Indexes are of other units of the same file.
#[derive(Debug, Clone, Default)]
pub struct Nesting {
    pub home: Home,
    pub parent: Option<usize>,
    pub scope: Option<usize>,
    /// The nearest class or module, which owns the constants.
    pub class: Option<usize>,
    pub path: Vec<String>,
    pub title: String,
    /// Its methods are called on the class or module itself.
    pub is_singleton: bool,
    pub inherits: bool,
}

impl Nesting {
    pub fn inside(&self, header: usize, home: Home, label: &str) -> Self {
        Self {
            home,
            parent: Some(header),
            scope: Some(header),
            title: self.qualify(label),
            is_singleton: false,
            ..self.clone()
        }
    }

    pub fn qualify(&self, label: &str) -> String {
        format!("{} {label}", self.title).trim().to_owned()
    }
}
