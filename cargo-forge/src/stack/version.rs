//! The versions of what a project is tested with, and the oldest that work.

use crate::error::{Error, Result};
use crate::process::Finished;
use std::fmt;

#[derive(Debug, Clone)]
pub struct Version {
    name: &'static str,
    found: String,
    oldest: &'static str,
}

impl Version {
    /// The first number with a dot in `text`.
    pub fn in_text(name: &'static str, oldest: &'static str, text: &str) -> Option<Self> {
        let mut words = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
        let found = words.find(|word| numbers(word).len() > 1)?.trim_matches('.').to_owned();
        Some(Self { name, found, oldest })
    }

    /// From the output of a command that was asked for it.
    pub fn printed(name: &'static str, oldest: &'static str, answer: &Finished, remedy: &str) -> Result<Self> {
        Self::in_text(name, oldest, &answer.log()).filter(|_| answer.succeeded()).ok_or_else(|| {
            Error::new(format!("{name} does not start: it {}: {}", answer.ending, answer.log().trim())).remedy(remedy)
        })
    }

    pub fn is_below(&self, other: &str) -> bool {
        numbers(&self.found) < numbers(other)
    }

    pub fn require_supported(&self) -> Result<()> {
        match self.is_below(self.oldest) {
            true => {
                Err(Error::new(format!("{self} is too old: the oldest that works is {} {}", self.name, self.oldest))
                    .remedy(format!("upgrade {}", self.name)))
            }
            false => Ok(()),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.found)
    }
}

fn numbers(version: &str) -> Vec<u64> {
    version.split('.').filter_map(|number| number.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn versions_are_compared_by_number() {
        let is_supported = |text| Version::in_text("go", "1.20", text).unwrap().require_supported().is_ok();
        assert!(!is_supported("go version go1.9.8 linux/amd64") && !is_supported("go1.19"));
        assert!(is_supported("go version go1.20 linux/386") && is_supported("go1.100rc1"));
    }
}
