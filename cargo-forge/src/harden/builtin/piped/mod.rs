//! The built-in Breaker for Go, Python and JavaScript. The search runs here, and a worker makes its calls.

mod catalog;
mod code;
mod dynamic;
mod executor;
mod finding;
mod go;
mod instrument;
mod javascript;
mod judge;
mod material;
mod python;
mod replay;
mod search;
mod sources;
mod worker;

use super::Aim;
use crate::error::Result;
use crate::harden::lane::{Attack, Brief, Toolchain};
use crate::paths;
use catalog::Catalog;
use material::Material;
use sources::Sources;
use std::collections::{BTreeMap, BTreeSet};
use worker::Launch;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Go,
    Python,
    JavaScript,
}

impl Language {
    pub fn of(stack: &str) -> Option<Self> {
        match stack {
            "go" => Some(Self::Go),
            "pytest" | "unittest" => Some(Self::Python),
            "jest" | "vitest" | "mocha" | "node-test" => Some(Self::JavaScript),
            _ => None,
        }
    }

    /// Adds counters to the copy that `toolchain` works in, until the result is dropped.
    fn prepare(self, brief: &Brief<'_>, toolchain: Toolchain) -> Result<(Sources, Launch)> {
        match self {
            Self::Go => go::prepare(brief, toolchain),
            Self::Python => python::prepare(brief, toolchain),
            Self::JavaScript => javascript::prepare(brief, toolchain),
        }
    }
}

/// A public function, method or constructor.
#[derive(Debug, Clone, Default)]
struct Function {
    /// As a user would name it.
    label: String,
    /// An index into [`Sources::items`].
    item: Option<usize>,
    doc: String,
    is_documented: bool,
    /// The README or another guide names it.
    is_in_a_guide: bool,
}

/// What can be called.
#[derive(Default)]
struct Api {
    catalog: Catalog,
    /// By the key that operations give.
    functions: BTreeMap<String, Function>,
    /// The keys of those that trials have shown to have effects.
    with_effects: BTreeSet<String>,
    /// Calls that are known to return.
    examples: Vec<forge_search::program::Call>,
    /// The modules that could not be loaded, and why.
    problems: Vec<String>,
    /// The variables of those that are ES modules.
    es_modules: Vec<String>,
}

/// A project, and all that is known about it before the search.
struct Subject<'a> {
    brief: &'a Brief<'a>,
    language: Language,
    sources: Sources,
    launch: Launch,
    api: Api,
}

/// Whether the user has pointed at `file`, which then counts although it is internal.
fn is_chosen(brief: &Brief<'_>, file: &str) -> bool {
    // With a change and no `--path`, the focus is whole projects.
    let is_named = |path: &&String| brief.changed.is_empty() || paths::below(path, brief.project).is_none();
    brief.changed.iter().any(|(changed, _)| changed == file)
        || brief.focus.iter().filter(is_named).any(|path| paths::below(path, file).is_some())
}

pub(super) fn attack(brief: &Brief<'_>, aim: Aim) -> Result<Attack> {
    let Some(language) = Language::of(brief.stack) else { return Ok(Attack::default()) };
    (brief.progress)("reading the API");
    let (sources, launch) = language.prepare(brief, (brief.toolchain)()?)?;
    let material = Material::gather(brief, language, &sources)?;
    let mut api = match language {
        Language::Go => go::api(brief, &sources, &launch)?,
        _ => dynamic::api(brief, language, &sources, &material, &launch)?,
    };
    let earlier = replay::restore(brief, &mut api);
    let subject = Subject { brief, language, sources, launch, api };
    (brief.progress)("searching");
    let search = search::run(&subject, &material, &earlier, aim)?;
    (brief.progress)("writing tests");
    let mut attack = finding::report(&subject, judge::verdicts(&subject, &search, &earlier)?)?;
    attack.notes.splice(..0, search.describe(&subject, aim)?);
    replay::account_for(&earlier, &subject, &search, &mut attack);
    Ok(attack)
}
