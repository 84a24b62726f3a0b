//! Generates and compiles one function for each operation. Those that do not compile are dropped.

use super::Subject;
use super::api::{self, Api, Function, Ty};
use super::bisect::bisect;
use super::catalog::{self, Omission, Operation, Param, Role, Wrapper};
use super::package::Package;
use super::toolchain::{self, Build, Toolchain};
use crate::error::{Context, Result};
use forge_search::plan::Pass;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Names, types and borrows are checked one after another, and each may turn up errors.
const MOST_BUILDS: usize = 12;
/// A build names only the first caller of an assertion on a constant, and there may be hundreds.
const MOST_TRACED_ASSERTIONS: usize = 3;
/// The generated file, as diagnostics and panics name it.
pub const SOURCE: &str = "src/main.rs";

pub fn read_api(toolchain: &Toolchain<'_>, package: &Package) -> Result<Api> {
    toolchain.prepare(package, &package.features, Build::Search)?;
    toolchain.fetch(package)?;
    let mut rustdoc = toolchain.cargo("rustdoc", package, Build::Search);
    rustdoc.args(["--lib", "-p", &format!("{}@{}", package.name, package.version), "--"]);
    rustdoc.args(["-Zunstable-options", "--output-format=json", "--cap-lints=allow"]);
    toolchain::succeed(toolchain.brief, rustdoc, &format!("read the API of {}", package.name))?;
    let path = toolchain.docs_dir().join(format!("{}.json", package.library));
    let attempt = || format!("read {}", path.display());
    let bytes = fs::read(&path).cannot(attempt)?;
    let mut reader = serde_json::Deserializer::from_slice(&bytes);
    // Numbers that are written as types nest hundreds of levels deep. The compiler has put its own bound on that.
    reader.disable_recursion_limit();
    let json = Value::deserialize(&mut reader).cannot(attempt)?;
    let mut api = api::read(&json, &package.library);
    for function in &mut api.functions {
        function.place = function.place.take().and_then(|(file, line)| Some((package.locate(&file)?, line)));
    }
    Ok(api)
}

/// Gives the program, and leaves in the catalog the operations that it has.
pub fn build(toolchain: &Toolchain<'_>, engine: &Path, subject: &mut Subject<'_>) -> Result<PathBuf> {
    let (package, mut log, mut assertions) = (subject.package, String::new(), 0);
    let compile = |source: String| compile(toolchain, engine, package, &source);
    for _ in 0..MOST_BUILDS {
        subject.catalog.drop_unreachable();
        let operations = &subject.catalog.operations;
        let failure = match compile(functions(operations, 0..operations.len()) + &main(package, operations.len()))? {
            Ok(program) => {
                let own = toolchain.folder(package, Build::Search).join(program.file_name().unwrap_or_default());
                return fs::copy(program, &own).cannot(|| "copy the search harness".into()).map(|_| own);
            }
            Err(failure) => failure,
        };
        log = failure.log;
        let (is_traced, is_an_assertion) = (drop_lines(subject, &failure.lines), log.contains("E0080"));
        assertions += usize::from(is_an_assertion);
        let must_guess = is_an_assertion && (!is_traced || assertions > MOST_TRACED_ASSERTIONS);
        if (must_guess && drop_guesses(subject, &failure.places)) || is_traced {
            continue;
        }
        // Some errors name no line. Functions that nothing calls are checked, and cost no code generation.
        let operations = &subject.catalog.operations;
        let culprits = bisect(operations.len(), |range| {
            Ok(compile(functions(operations, range) + &main(package, 0))?
                .is_err_and(|failure| failure.lines.is_empty()))
        })?;
        if culprits.is_empty() {
            break;
        }
        subject
            .catalog
            .retain(Omission::DidNotCompile, |index, _| !culprits.iter().any(|range| range.contains(&index)));
    }
    Err(toolchain::failure(&format!("build a harness for {}", package.name), &log))
}

struct Failure {
    /// Those of the generated file that are blamed.
    lines: BTreeSet<usize>,
    /// The files and lines of the library that are.
    places: Vec<(String, usize)>,
    log: String,
}

fn compile(
    toolchain: &Toolchain<'_>,
    engine: &Path,
    package: &Package,
    source: &str,
) -> Result<std::result::Result<PathBuf, Failure>> {
    // cargo does not watch the engine, so a new one has to show in the source.
    let built = fs::metadata(engine).and_then(|meta| meta.modified()).ok();
    toolchain.write(package, Build::Search, SOURCE, format!("{source}// {built:?}\n"))?;
    let mut cargo = toolchain.cargo("rustc", package, Build::Search);
    cargo
        .args(["--message-format=json", "--", "-Copt-level=1", "--extern"])
        .arg(format!("engine={}", engine.display()));
    let finished = toolchain::run(toolchain.brief, cargo)?;
    let messages: Vec<Value> = finished.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    if let Some(program) = messages.iter().find_map(|message| message["executable"].as_str()) {
        return Ok(Ok(program.into()));
    }
    let errors = messages.iter().map(|message| &message["message"]).filter(|message| is_about_an_error(message));
    let mut lines = BTreeSet::new();
    errors.clone().for_each(|error| collect_lines(error, &mut lines));
    let place =
        |span: &Value| Some((package.locate(span["file_name"].as_str()?)?, span["line_start"].as_u64()? as usize));
    let places = errors.clone().filter_map(|error| error["spans"].as_array()).flatten().filter_map(place).collect();
    let log = errors.filter_map(|error| error["rendered"].as_str()).collect::<String>() + &finished.stderr;
    Ok(Err(Failure { lines, places, log }))
}

/// An assertion about generic arguments fails within the library, and a note of its own then names the caller.
fn is_about_an_error(diagnostic: &Value) -> bool {
    let is_instantiation = diagnostic["message"].as_str().is_some_and(|text| text.contains("while instantiating"));
    diagnostic["level"] == "error" || is_instantiation
}

/// Where such an assertion is not traced back to every call, drops the generic calls that may lead to `places`. If there are none, it
/// drops all for which constants were guessed, or else types. Says whether anything changed.
fn drop_guesses(subject: &mut Subject<'_>, places: &[(String, usize)]) -> bool {
    let Subject { api, sources, catalog, .. } = subject;
    let before = catalog.operations.len();
    let callers = sources.with_callers(places.iter().filter_map(|(file, line)| sources.item_at(file, *line)));
    let is_generic = |function: &Function| !function.generics.params.is_empty();
    let leads_there = |function: &Function| sources.items_of(function).iter().any(|item| callers.contains(item));
    let guesses: [&dyn Fn(&Function) -> bool; 3] = [
        &|function| is_generic(function) && leads_there(function),
        &|function| function.generics.params.iter().any(|param| param.constant.is_some()),
        &is_generic,
    ];
    guesses.into_iter().any(|is_to_blame| {
        catalog.retain(Omission::DidNotCompile, |_, operation| {
            !operation.function.is_some_and(|index| is_to_blame(&api.functions[index]))
        });
        catalog.operations.len() < before
    })
}

/// The lines of the generated file that a diagnostic is about.
fn collect_lines(diagnostic: &Value, lines: &mut BTreeSet<usize>) {
    let spans = diagnostic["spans"].as_array().into_iter().flatten().filter(|span| span["is_primary"] == true);
    let expansions = spans.flat_map(|span| std::iter::successors(Some(span), |span| span["expansion"].get("span")));
    // An error with no place of its own is put at the file's first byte.
    let expansions = expansions.filter(|span| span["byte_end"] != 0);
    let own: Vec<&Value> =
        expansions.filter(|span| span["file_name"].as_str().map(Path::new) == Some(Path::new(SOURCE))).collect();
    lines.extend(own.iter().filter_map(|span| span["line_start"].as_u64()).map(|line| line as usize));
    if own.is_empty() {
        diagnostic["children"].as_array().into_iter().flatten().for_each(|child| collect_lines(child, lines));
    }
}

/// An operation has two lines: the call, and the use of its result. Says whether anything changed.
fn drop_lines(subject: &mut Subject<'_>, lines: &BTreeSet<usize>) -> bool {
    let mut changed = false;
    subject.catalog.retain(Omission::DidNotCompile, |index, operation| {
        let (call, result) = (lines.contains(&(2 * index + 1)), lines.contains(&(2 * index + 2)));
        changed |= call || result;
        let was_used = operation.output.is_some() || operation.wrapper.is_some();
        if result {
            (operation.output, operation.wrapper) = (None, None);
        }
        !call && (!result || was_used)
    });
    changed
}

fn functions(operations: &[Operation], range: Range<usize>) -> String {
    let wanted: BTreeSet<&Ty> =
        operations.iter().flat_map(|operation| &operation.params).map(|param| &param.ty).collect();
    let mut code = String::new();
    for (index, operation) in operations.iter().enumerate().take(range.end).skip(range.start) {
        let imports: String = operation.imports.iter().map(|path| format!("use {path} as _; ")).collect();
        let (arguments, call) = match operation.is_variadic() {
            true => (
                String::new(),
                format!("(0..m.count()).map(|i| {}).collect::<Vec<_>>()", fetch(&operation.params[0], "i")),
            ),
            false => {
                let bind =
                    |(index, param): (usize, _)| format!("let mut a{index} = {}; ", fetch(param, &index.to_string()));
                (
                    operation.params.iter().enumerate().map(bind).collect(),
                    operation.expand(|index, _| format!("a{index}")),
                )
            }
        };
        let start = if operation.role == Role::RoundTrip { "m.refuse(); " } else { "" };
        code += &format!("fn op{index}(m: &mut engine::Machine) {{ {imports}{start}{arguments}let result = {call};\n");
        code += &format!("{} }}\n", use_of_result(operation, &wanted));
    }
    code
}

/// It names the library even with no calls, so that a failure to link is not blamed on each of them.
fn main(package: &Package, count: usize) -> String {
    let table: String = (0..count).map(|index| format!("op{index}, ")).collect();
    format!("use r#{} as _; fn main() {{ engine::main(&[{table}]) }}\n", package.library)
}

fn fetch(param: &Param, index: &str) -> String {
    let ty = param.ty.spell().unwrap_or_default();
    match (param.pass, param.slice) {
        (Pass::Owned, _) => format!("m.owned::<{ty}>({index})"),
        (Pass::Shared, false) => format!("m.shared::<{ty}>({index})"),
        (Pass::Shared, true) => format!("&**m.shared::<{ty}>({index})"),
        (Pass::Mutable, false) => format!("m.mutable::<{ty}>({index})"),
        (Pass::Mutable, true) => format!("&mut **m.mutable::<{ty}>({index})"),
    }
}

fn use_of_result(operation: &Operation, wanted: &BTreeSet<&Ty>) -> String {
    let usage = match &operation.output {
        _ if operation.role == Role::RoundTrip => "m.accept()".to_owned(),
        Some((ty, pass)) if wanted.contains(ty) && catalog::shape_of(ty).is_none() => {
            let method = ["give_owned", "give_mutable", "give_shared"][*pass as usize];
            format!("m.{method}::<{}>(result)", ty.spell().unwrap_or_default())
        }
        Some((ty, _)) if catalog::is_speech(ty) => "m.say(AsRef::<[u8]>::as_ref(&result[..]))".to_owned(),
        _ => "{ std::hint::black_box(&result); }".to_owned(),
    };
    match operation.wrapper {
        Some(Wrapper::Option) => format!("match result {{ Some(result) => {usage}, None => m.refuse() }}"),
        Some(Wrapper::Result) => format!("match result {{ Ok(result) => {usage}, Err(_) => m.refuse() }}"),
        None => usage,
    }
}
