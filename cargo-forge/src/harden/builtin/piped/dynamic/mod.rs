//! The API of Python and JavaScript. A worker lists the functions; annotations, examples and trials give their types.

mod examples;
mod probe;
mod signature;
mod value;

pub use examples::entry;
pub use signature::{Described, Kind, Param, ParamKind};

use super::material::Material;
use super::sources::Sources;
use super::worker::{Launch, Worker};
use super::{Api, Language};
use crate::error::Result;
use crate::harden::lane::Brief;
use serde::Deserialize;

#[derive(Deserialize)]
struct Exports {
    functions: Vec<Described>,
    problems: Vec<String>,
    #[serde(default)]
    es_modules: Vec<String>,
}

/// What a trial call has returned.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Outcome {
    is_nothing: bool,
    is_lazy: bool,
    is_async: bool,
    /// The class of an object of the project, and then those that it inherits from.
    classes: Vec<String>,
    /// Given with the first object of a class.
    methods: Vec<Described>,
}

pub fn api(
    brief: &Brief<'_>,
    language: Language,
    sources: &Sources,
    material: &Material,
    launch: &Launch,
) -> Result<Api> {
    let mut worker = Worker::new(brief, launch, Vec::new());
    let Exports { functions, problems, es_modules } = worker.describe()?;
    let parsed = Vec::from_iter(
        sources
            .files
            .iter()
            .filter(|_| language == Language::JavaScript)
            .filter_map(|(file, text)| language.parse(file, text)),
    );
    let declarations = super::javascript::Declarations::new(&parsed);
    let reader = signature::Reader { brief, language, sources, material, declarations };
    let api = probe::all(&reader, worker, functions)?;
    Ok(Api { problems, es_modules, ..api })
}
