//! JavaScript and TypeScript: which modules to attack, how to start a worker on them, and how a test is written.

mod declarations;
mod types;

pub use declarations::Declarations;

use super::finding::{self, Test};
use super::sources::{self, Sources};
use super::worker::Launch;
use super::{Language, Subject, code, is_chosen};
use crate::error::Result;
use crate::harden::lane::{Brief, Toolchain};
use crate::seal::javascript::json;
use crate::tree::Tree;
use crate::{bundle, files, paths, process};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The errors that the engine raises, by their messages. The worker and the tests share it.
const CRASHES: &str = "^(Type|Range|Reference)Error: (Cannot (read|set|destructure|convert|use|create) |\
    Invalid (array length|string length|count value|code point|time value)|Maximum call stack|Reduce of empty|\
    .* is not (a function|iterable|defined|a constructor))";
const EXTENSIONS: [&str; 8] = ["", ".js", ".ts", ".tsx", ".mjs", ".cjs", ".mts", ".jsx"];
const MOST_ENTRIES: usize = 200;

pub fn prepare(brief: &Brief<'_>, toolchain: Toolchain) -> Result<(Sources, Launch)> {
    let (mut sources, scratch) = (Sources::new(&toolchain.root)?, files::scratch_dir("worker")?);
    let all = sources::implementation(brief, Language::JavaScript, &sources.root)?;
    all.iter().try_for_each(|file| sources.instrument(Language::JavaScript, file, &|_| false))?;
    let modules = modules(brief, &Tree::open(&sources.root), &all)?;
    let located = modules.iter().map(|(name, file)| json!({ "name": name, "file": sources.root.join(file) }));
    let config = json!({ "root": sources.root, "blocks": sources.blocks.len(), "crashes": CRASHES, "modules": Vec::from_iter(located) });
    for (name, text) in ["worker.cjs", "transpile.cjs"].map(|name| (name, bundle::file(&format!("workers/{name}")))) {
        files::write(&scratch.path().join(name), text.as_bytes())?;
    }
    files::write(&scratch.path().join("config"), config.to_string().as_bytes())?;
    let prettier = paths::ancestors(brief.project).map(|dir| sources.root.join(dir).join("node_modules/prettier"));
    let prettier = prettier
        .flat_map(|dir| ["bin/prettier.cjs", "bin-prettier.js"].map(|name| dir.join(name)))
        .find(|it| it.is_file());
    let formatters = Vec::from_iter(prettier.map(|prettier| {
        let mut command = process::copy_of(&toolchain.command);
        command.arg(prettier).arg("--stdin-filepath");
        command
    }));
    let mut command = toolchain.command;
    // With more than the usual stack, what overflows here overflows in a test.
    command
        .args(["--stack-size=1600", "--no-warnings"])
        .args(["worker.cjs", "config"].map(|name| scratch.path().join(name)));
    Ok((sources, Launch { language: Language::JavaScript, command, modules, formatters, scratch }))
}

/// The package's entry points and the files that the user has pointed at, each with a variable for it.
fn modules(brief: &Brief<'_>, tree: &Tree, files: &[String]) -> Result<Vec<(String, String)>> {
    let manifest = json::read(tree, &paths::join(brief.project, "package.json"))?;
    let targets = match manifest["exports"].as_object().filter(|it| it.keys().all(|key| key.starts_with('.'))) {
        Some(subpaths) => subpaths.values().take(MOST_ENTRIES).map(conditions).collect(),
        None => {
            let older = ["main", "module", "source"].into_iter().filter_map(|key| manifest[key].as_str());
            vec![conditions(&manifest["exports"]).into_iter().chain(older).chain(["index", "src/index"]).collect()]
        }
    };
    let is_code = |file: &String| files.contains(file) && !file.contains(".d.") && !file.ends_with(".min.js");
    let find = |path: String| {
        let places = [path.clone(), format!("{path}/index")];
        places
            .iter()
            .flat_map(|it| EXTENSIONS.map(|end| paths::join(brief.project, &format!("{it}{end}"))))
            .find(is_code)
    };
    // A build's output is mostly ignored, and then its source is what there is.
    let source_of = |target: &&str| {
        let stem = target.trim_start_matches("./").split('.').next().unwrap_or(target);
        stem.match_indices('/').find_map(|(at, _)| find(format!("src{}", &stem[at..])))
    };
    let entry = |targets: &Vec<&str>| targets.iter().find_map(|it| find((*it).to_owned()).or_else(|| source_of(it)));
    let chosen = files.iter().filter(|file| is_code(file) && is_chosen(brief, file)).cloned();
    let mut modules: Vec<(String, String)> = Vec::new();
    for file in Vec::from_iter(targets).iter().filter_map(entry).chain(chosen) {
        let mut steps = paths::below(brief.project, &file)
            .unwrap_or(&file)
            .rsplit('/')
            .map(|it| it.split('.').next().unwrap_or(it));
        let stem = steps.find(|step| !["index", "src", "lib", "dist"].contains(step)).unwrap_or("");
        let stem: String = stem.chars().filter(char::is_ascii_alphanumeric).skip_while(char::is_ascii_digit).collect();
        let name = if stem.is_empty() { "lib".to_owned() } else { format!("{stem}Lib") };
        let mut names = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}{number}")));
        if modules.iter().all(|(_, known)| *known != file) {
            modules.extend(names.find(|name| modules.iter().all(|(known, _)| known != name)).map(|name| (name, file)));
        }
    }
    Ok(modules)
}

/// The files that an entry of `exports` may stand for under Node.
fn conditions(entry: &Value) -> Vec<&str> {
    match entry {
        Value::Object(cases) => ["node", "require", "import", "default"]
            .iter()
            .filter_map(|it| cases.get(*it))
            .flat_map(conditions)
            .collect(),
        Value::Array(choices) => choices.iter().flat_map(conditions).collect(),
        _ => Vec::from_iter(entry.as_str()),
    }
}

fn uses_imports(subject: &Subject<'_>, path: &str) -> bool {
    let manifest = json::read(subject.brief.with_tests, &paths::join(subject.brief.project, "package.json"));
    match paths::extension(path) {
        "cjs" => false,
        "js" | "jsx" => subject.brief.stack == "vitest" || manifest.is_ok_and(|it| it["type"] == "module"),
        _ => true,
    }
}

pub fn test_file(subject: &Subject<'_>, path: &str, tests: &[Test]) -> String {
    let (uses_imports, has_a_time_limit) =
        (uses_imports(subject, path), tests.iter().any(|test| test.has_a_time_limit));
    let load = |names: &str, from: &str| match (uses_imports, code::quoted(Language::JavaScript, from)) {
        (true, from) => format!("import {names} from {from};\n"),
        (false, from) => format!("const {} = require({from});\n", names.trim_start_matches("* as ")),
    };
    let mut text = match subject.brief.stack {
        "vitest" => load("{ it }", "vitest"),
        "node-test" => load("{ it }", "node:test"),
        _ => String::new(),
    };
    text.extend(has_a_time_limit.then(|| load("{ runInNewContext }", "node:vm")));
    let used = BTreeSet::from_iter(tests.iter().flat_map(|test| &test.imports));
    for (name, file) in subject.launch.modules.iter().filter(|(name, _)| used.contains(name)) {
        let from = paths::relative(paths::parent(path), file);
        let from = from.strip_suffix(".ts").filter(|_| subject.brief.stack != "node-test").unwrap_or(&from);
        let names = if subject.api.es_modules.contains(name) { format!("* as {name}") } else { name.clone() };
        text += &load(&names, &format!("{}{from}", if from.starts_with("../") { "" } else { "./" }));
    }
    let call = if paths::extension(path).contains("ts") { "call: () => void" } else { "call" };
    text += &format!(
        "\nconst CRASH =\n  /{CRASHES}/;\n\nfunction returnsOrRefuses({call}) {{\n  try {{\n    call();\n  }} catch (error) {{\n    \
         if (CRASH.test(String(error))) throw error;\n  }}\n}}\n"
    );
    text.extend(has_a_time_limit.then(|| {
        format!(
            "\nfunction finishes({call}) {{\n  const run = () => returnsOrRefuses(call);\n  try {{\n    \
             runInNewContext(\"run()\", {{ run }}, {{ timeout: 2000 }});\n  }} catch (error) {{\n    \
             throw /timed out/.test(String(error)) ? new Error(\"did not finish\") : error;\n  }}\n}}\n"
        )
    }));
    for test in tests {
        let (name, body) = (finding::name(Language::JavaScript, test), Language::JavaScript.block(&test.statements, 2));
        let guard = if test.has_a_time_limit { "finishes" } else { "returnsOrRefuses" };
        text += &format!("\n// {}\nit(\"{name}\", () => {{\n  {guard}(() => {{\n{body}  }});\n}});\n", test.about);
    }
    text
}
