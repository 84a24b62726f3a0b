use super::{Source, TokenKind};
use std::ops::Range;

/// One attribute. A `cfg_attr` counts as the attributes that it holds, each with its conditions.
#[derive(Debug, Clone)]
pub struct Attribute {
    pub path: String,
    /// The path and all that follows it.
    pub tokens: Range<usize>,
    /// What is in its parentheses, or after its `=`.
    pub arguments: Range<usize>,
    pub conditions: Vec<Range<usize>>,
}

/// Attributes, and tools' namespaces, that cannot change what a test does.
pub fn is_remark(name: &str) -> bool {
    matches!(
        name,
        "doc" | "allow" | "warn" | "deny" | "forbid" | "expect" | "rustfmt" | "clippy" | "rustfmt_skip" | "inline"
    ) || matches!(name, "must_use" | "track_caller" | "deprecated" | "coverage")
}

impl Attribute {
    /// The last step of the path.
    pub fn name(&self) -> &str {
        self.path.rsplit(':').next().unwrap_or("")
    }

    pub fn is_remark(&self) -> bool {
        is_remark(self.path.split(':').next().unwrap_or(""))
    }

    /// Whether it hands a function to the test harness, as `#[test]`, `#[tokio::test]` and `#[rstest]` do.
    pub fn makes_a_test(&self) -> bool {
        matches!(self.name(), "test" | "rstest" | "test_case" | "test_matrix" | "quickcheck" | "proptest" | "apply")
    }

    /// On a module or crate, whether it can decide which tests are built or how they run.
    pub fn governs_tests(&self) -> bool {
        let about_the_crate = matches!(&*self.path, "no_std" | "feature" | "crate_name" | "crate_type" | "macro_use")
            || matches!(&*self.path, "recursion_limit" | "type_length_limit" | "windows_subsystem");
        !(about_the_crate || self.is_remark())
    }
}

impl Source {
    /// Reads the attribute between a pair of square brackets.
    pub fn attributes(&self, tokens: Range<usize>) -> Vec<Attribute> {
        let (mut found, mut pending) = (Vec::new(), vec![(tokens, Vec::new())]);
        while let Some((tokens, mut conditions)) = pending.pop() {
            let mut end = tokens.start;
            while end < tokens.end && (self.tokens[end].kind == TokenKind::Word || self.at(end) == "::") {
                end += 1;
            }
            let path = self.spell(tokens.start..end).trim_start_matches(':').to_owned();
            let arguments = match self.tokens[end].kind {
                _ if end == tokens.end => end..end,
                TokenKind::Open => end + 1..self.tokens[end].partner,
                _ => end + 1..tokens.end,
            };
            match &*path {
                "unsafe" => pending.push((arguments, conditions)),
                "cfg_attr" => {
                    let mut inner = self.list(arguments).into_iter();
                    conditions.extend(inner.next());
                    pending.extend(inner.rev().map(|tokens| (tokens, conditions.clone())));
                }
                _ => found.push(Attribute { path, tokens, arguments, conditions }),
            }
        }
        found
    }
}
