//! Where and how a test failed, read from what any of the runners prints.

use crate::locks::Sealed;
use crate::paths;
use regex::Regex;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

/// A repository path and a line.
pub type Place = (String, usize);

#[derive(Debug, Clone)]
pub struct Failure {
    pub text: String,
    /// The project's own lines that the failure passed through.
    pub places: BTreeSet<Place>,
    /// Those of the test's own file.
    pub own_lines: BTreeSet<usize>,
    /// The one that raised it, if it has a stack.
    pub innermost: Option<Place>,
    /// The test never ended, or took its runner down.
    pub ends_the_run: bool,
}

impl Failure {
    /// Whether both show one fault. The values in a message may differ, as ids, ports and the order of a map do.
    pub fn is_like(&self, other: &Self) -> bool {
        // Where a race shows depends on which side loses.
        let is_a_race = |it: &Self| ["DATA RACE", "fatal error: concurrent"].iter().any(|sign| it.text.contains(sign));
        let same_kind = self.kind().zip(other.kind()).is_none_or(|(ours, theirs)| ours == theirs);
        let shares_a_file =
            || self.places.iter().any(|(file, _)| other.places.iter().any(|(theirs, _)| theirs == file));
        // Within the code, a deadline strikes at any line.
        let same_place = match self.own_lines.is_empty() || other.own_lines.is_empty() {
            true => self.places.is_empty() || other.places.is_empty() || shares_a_file(),
            false => !self.own_lines.is_disjoint(&other.own_lines),
        };
        is_a_race(self) || is_a_race(other) || (same_kind && same_place)
    }

    /// Whether it is an exception or a panic that no assertion, deadline or failed command stands behind.
    pub fn is_an_accident(&self) -> bool {
        let is_deliberate = |kind: &str| {
            kind == "Error"
                || ["Assert", "Expectation", "Timeout", "CalledProcess", "RuntimeError"]
                    .iter()
                    .any(|word| kind.contains(word))
        };
        self.kind().map_or(self.text.contains("panic: runtime error"), |kind| !is_deliberate(kind))
    }

    pub fn may_lack_memory(&self) -> bool {
        static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i)MemoryError|out of memory|allocat(?:e|ion)\b|ENOMEM|^it took its runner down")
        });
        SIGNS.is_match(&self.text)
    }

    /// The class of the exception, in languages that have them.
    fn kind(&self) -> Option<&str> {
        static CLASS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:case .*?: )?([\w.:]*(?:Error|Exception))\b"));
        Some(CLASS.captures(&self.text)?.get(1)?.as_str())
    }

    /// The file that it could not open, as it names it.
    pub fn missing_file(&self) -> Option<&str> {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            let forms = [
                r"No such file or directory(?::| @ \w+ -) '?([^'\n]+)",
                r"no such file or directory, \w+ '([^'\n]+)",
                r"\b(?:open|stat) ([^:\n]+): no such file or directory",
            ];
            pattern(&forms.join("|"))
        });
        MISSING.captures(&self.text)?.iter().skip(1).flatten().next().map(|path| path.as_str())
    }
}

/// The lines of the copy at `root` that `text` points to. Runners give paths from the root, the project or the test's folder.
pub fn places(text: &str, root: &Path, sealed: &Sealed) -> BTreeSet<Place> {
    places_in_order(text, root, sealed).into_iter().collect()
}

/// The first of those in the stack, which follows the message.
pub fn innermost(text: &str, root: &Path, sealed: &Sealed) -> Option<Place> {
    static STACK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*(?:at|goroutine) "));
    places_in_order(&text[STACK.find(text)?.start()..], root, sealed).into_iter().next()
}

fn places_in_order(text: &str, root: &Path, sealed: &Sealed) -> Vec<Place> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([^\s"'(:]+\.\w+)(?:", line |:)(\d+)"#));
    let text = text.replace(&format!("{}/", root.display()), "").replace("file://", "");
    let place = |found: regex::Captures<'_>| {
        let folders = paths::ancestors(paths::parent(&sealed.file)).filter(|_| !found[1].starts_with('/'));
        let file = folders.map(|dir| paths::join(dir, &found[1])).find(|file| root.join(file).is_file())?;
        (!file.contains("node_modules/") && !file.contains("site-packages/")).then_some(())?;
        Some((file, found[2].parse().ok()?))
    };
    PLACE.captures_iter(&text).filter_map(place).collect()
}

pub fn pattern(literal: &str) -> Regex {
    Regex::new(literal).expect("a literal pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(text: &str, line: usize) -> Failure {
        Failure {
            text: text.into(),
            places: [("t.py".into(), line)].into(),
            own_lines: [line].into(),
            innermost: None,
            ends_the_run: false,
        }
    }

    #[test]
    fn failures_are_alike_by_place_and_kind_and_not_by_their_values() {
        let first = failure("AssertionError: port 40312", 4);
        assert!(first.is_like(&failure("AssertionError: port 51877", 4)));
        assert!(!first.is_like(&failure("AssertionError: port 40312", 9)));
        assert!(!first.is_like(&failure("KeyError: port 40312", 4)));
        assert!(first.is_like(&failure("WARNING: DATA RACE", 9)));
        let interrupted = |line| Failure { own_lines: BTreeSet::new(), ..failure("Timeout::Error: expired", line) };
        assert!(interrupted(4).is_like(&interrupted(9)));
    }

    #[test]
    fn each_language_names_a_missing_file() {
        for text in [
            "FileNotFoundError: [Errno 2] No such file or directory: 'data/a b.json'\n  at t.py:1",
            "Errno::ENOENT: No such file or directory @ rb_sysopen - data/a b.json\nat a_spec.rb:1",
            "Error: ENOENT: no such file or directory, open 'data/a b.json'",
            "p_test.go:9: open data/a b.json: no such file or directory",
        ] {
            assert_eq!(failure(text, 1).missing_file(), Some("data/a b.json"));
        }
    }
}
