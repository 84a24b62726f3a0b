//! `.forge/config.toml`; `docs/config.md` is its reference.

use crate::error::{Error, Result};
use crate::tree::Tree;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::Arc;

pub const PATH: &str = ".forge/config.toml";

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// Globs of folders that hold no project of this repository, such as fixtures.
    pub exclude: Vec<String>,
    pub lock: Lock,
    pub seal: Seal,
    pub verify: Verify,
    pub hook: Hook,
    /// Keyed by stack.
    pub runner: BTreeMap<String, Runner>,
    pub audit: Audit,
    pub harden: Harden,
    pub lane: BTreeMap<String, Lane>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Harden {
    pub builder: Option<String>,
    pub breakers: Vec<String>,
    pub auditor: Option<String>,
    pub test_dir: Option<String>,
    pub local_only: bool,
    pub suspects: bool,
    /// Globs of ignored files that the copies need, such as generated code.
    pub include: Vec<String>,
    /// How often the proof gate runs a test.
    pub repeat: u32,
    /// Further turns for a Builder whose work was refused or left findings open.
    pub retries: u32,
    /// In seconds, for one run of a generated test.
    pub test_time_limit: u64,
    /// In MiB, for each process of a generated test.
    pub test_memory_limit: u64,
    pub sandbox: bool,
}

impl Default for Harden {
    fn default() -> Self {
        let (builder, breakers, auditor, test_dir, local_only, suspects, include) = Default::default();
        Self {
            builder,
            breakers,
            auditor,
            test_dir,
            local_only,
            suspects,
            include,
            repeat: 3,
            retries: 2,
            test_time_limit: 60,
            test_memory_limit: 4096,
            sandbox: true,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Lane {
    pub preset: Option<String>,
    pub command: Vec<String>,
    pub api: Option<Api>,
    pub url: Option<String>,
    pub model: Option<String>,
    /// The name of the variable that holds the key.
    pub key_env: Option<String>,
    /// In seconds, for one turn or request.
    pub time_limit: Option<u64>,
    /// In tokens: the model's window, and the longest reply.
    pub context: Option<usize>,
    pub max_tokens: Option<usize>,
    /// In US dollars for a million tokens.
    pub input_price: Option<f64>,
    pub output_price: Option<f64>,
    pub family: Option<String>,
    /// The user declares that the command sends nothing off this machine.
    pub local: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    OpenAi,
    Responses,
    Ollama,
    Anthropic,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Audit {
    /// Globs of files that `audit` does not read, such as generated code.
    pub ignore: Vec<String>,
    pub forbidden_dependencies: Vec<String>,
    pub forbidden_imports: Vec<ForbiddenImport>,
    pub forbidden_paths: Vec<String>,
    /// Shell commands that must succeed, by name.
    pub gates: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ForbiddenImport {
    pub module: String,
    /// A glob of the files that may not import it; all, if absent.
    pub from: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Lock {
    /// Globs of folders in which every test must be locked.
    pub require: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Seal {
    pub test_side: Vec<String>,
    pub implementation: Vec<String>,
    pub data: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Verify {
    /// In seconds, for each runner process.
    pub time_limit: u64,
    /// Variables that the tests need although `verify` would scrub them.
    pub keep_env: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Hook {
    /// In seconds, for the tests that are run when an agent stops.
    pub time_limit: u64,
}

impl Default for Hook {
    fn default() -> Self {
        Self { time_limit: 120 }
    }
}

impl Default for Verify {
    fn default() -> Self {
        Self { time_limit: 3600, keep_env: Vec::new() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Runner {
    /// Starts the runner, in place of the one that would be found.
    pub command: Vec<String>,
    /// Added to the runner's arguments, such as features or build tags.
    pub args: Vec<String>,
}

impl Config {
    pub fn load(tree: &Tree) -> Result<Arc<Self>> {
        tree.memo(PATH, |tree| Self::parse(tree.text(PATH)?.as_deref().unwrap_or("")))
    }

    /// Whether `audit` or `check` would miss something under this config that it finds under `before`.
    pub fn audits_less_than(&self, before: &Self) -> bool {
        fn exceeds<T: PartialEq>(more: &[T], fewer: &[T]) -> bool {
            more.iter().any(|item| !fewer.contains(item))
        }
        let (now, old) = (&self.audit, &before.audit);
        exceeds(&self.exclude, &before.exclude)
            || exceeds(&before.lock.require, &self.lock.require)
            || exceeds(&self.seal.test_side, &before.seal.test_side)
            || exceeds(&now.ignore, &old.ignore)
            || exceeds(&old.forbidden_dependencies, &now.forbidden_dependencies)
            || exceeds(&old.forbidden_imports, &now.forbidden_imports)
            || exceeds(&old.forbidden_paths, &now.forbidden_paths)
            || old.gates.iter().any(|(name, command)| now.gates.get(name) != Some(command))
    }

    pub fn parse(text: &str) -> Result<Self> {
        toml_edit::de::from_str(text).map_err(|error| {
            let line =
                1 + error.span().and_then(|span| text.get(..span.start)).map_or(0, |text| text.matches('\n').count());
            // serde says "unknown field `x`, expected one of `a`, `b`".
            let mut quoted = error.message().split('`').skip(1).step_by(2);
            match quoted.next().filter(|_| error.message().starts_with("unknown")) {
                Some(word) => unknown_word("key or value", word, quoted).at(PATH, line),
                None => Error::syntax(PATH, line, error.message()),
            }
        })
    }
}

/// The error for a misspelt word in the config, with the nearest known one.
pub fn unknown_word<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let known: Vec<&str> = known.into_iter().collect();
    let nearest = known.iter().map(|name| (strsim::jaro_winkler(word, name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    let remedy = match nearest {
        Some((likeness, name)) if likeness > 0.75 => format!("did you mean `{name}`?"),
        _ => format!("use one of: {}", known.join(", ")),
    };
    Error::new(format!("unknown {what} `{word}`")).remedy(remedy)
}
