//! What a lock stores so that its test can be found in a build.

use std::fmt;

/// The target and the name under which the test harness runs a test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Selector<'a> {
    /// `lib`, or a kind and a name as in `test=parsing`. The macros read this word too.
    pub target: &'a str,
    /// The name that the test harness gives it.
    pub name: &'a str,
    /// A macro makes its cases, as tests named `name::case`.
    pub has_cases: bool,
    /// It carries `#[adversarial]`, so it writes a receipt of its own.
    pub is_attributed: bool,
}

impl<'a> Selector<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut words = text.split(' ');
        let (target, name) = (words.next().unwrap_or(""), words.next().unwrap_or(""));
        let has = |flag: &str| words.clone().any(|word| word == flag);
        Self { target, name, has_cases: has("cases"), is_attributed: has("attributed") }
    }
}

impl fmt::Display for Selector<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.target, self.name)?;
        f.write_str(if self.has_cases { " cases" } else { "" })?;
        f.write_str(if self.is_attributed { " attributed" } else { "" })
    }
}
