//! Go: the worker's operations, the programs that it is sent, and how a test is written.

mod build;
mod effects;
mod exports;

pub use build::prepare;

use super::catalog::{Form, Operation, Ty};
use super::finding::{self, Test};
use super::sources::Sources;
use super::worker::{Launch, Worker};
use super::{Api, Function, Language, Subject};
use crate::audit::source::{Source, field};
use crate::error::Result;
use crate::harden::lane::Brief;
use crate::paths;
use crate::syntax::{descendants, named_children};
use forge_search::program::{Call, Node};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::{BTreeSet, HashMap};

/// An operation, as the worker has made it by reflection.
#[derive(Deserialize)]
struct Described {
    template: String,
    params: Vec<String>,
    output: String,
    /// Its package's path, a space, and its name there.
    function: String,
    imports: Vec<String>,
    form: Form,
    is_variadic: bool,
    alters: bool,
    is_a_guess: bool,
    results: usize,
    can_fail: bool,
}

const PLAIN_TYPES: [(&str, Ty); 16] = [
    ("string", Ty::Text),
    ("[]byte", Ty::Bytes),
    ("bool", Ty::Bool),
    ("float32", Ty::Float(32)),
    ("float64", Ty::Float(64)),
    // Each has a width of its own, so that its name can be told from it.
    ("int", Ty::Int { bits: 63, signed: true }),
    ("uint", Ty::Int { bits: 63, signed: false }),
    ("uintptr", Ty::Int { bits: 31, signed: false }),
    ("int8", Ty::Int { bits: 8, signed: true }),
    ("int16", Ty::Int { bits: 16, signed: true }),
    ("int32", Ty::Int { bits: 32, signed: true }),
    ("int64", Ty::Int { bits: 64, signed: true }),
    ("uint8", Ty::Int { bits: 8, signed: false }),
    ("uint16", Ty::Int { bits: 16, signed: false }),
    ("uint32", Ty::Int { bits: 32, signed: false }),
    ("uint64", Ty::Int { bits: 64, signed: false }),
];

fn type_named(name: &str) -> Ty {
    PLAIN_TYPES.into_iter().find(|(own, _)| *own == name).map_or_else(|| Ty::Object(name.to_owned()), |(_, ty)| ty)
}

/// What any worker knows `operation` by.
pub fn key(operation: &Operation) -> String {
    let name = |ty: Option<&Ty>| match ty {
        Some(Ty::Object(name)) => name.clone(),
        _ => PLAIN_TYPES.iter().find(|(_, own)| Some(own) == ty).map_or("", |(name, _)| name).to_owned(),
    };
    let types = std::iter::once(operation.output.as_ref()).chain(operation.params.iter().map(Some));
    types.fold(operation.template.clone(), |key, ty| format!("{key}\n{}", name(ty)))
}

pub fn api(brief: &Brief<'_>, sources: &Sources, launch: &Launch) -> Result<Api> {
    let described: Vec<Described> = Worker::new(brief, launch, Vec::new()).describe()?;
    let (mut api, mut items) = (Api::default(), HashMap::new());
    for (at, item) in sources.items.iter().enumerate() {
        let name = if item.owner.is_empty() { item.name.clone() } else { format!("{}.{}", item.owner, item.name) };
        items.insert((paths::parent(&item.file), name), at);
        // It stands for the same method of a type that embeds its own, or of an interface.
        items.entry(("", format!(".{}", item.name))).or_insert(at);
    }
    for it in described {
        let mut names = Vec::new();
        if let Some((path, label)) = it.function.split_once(' ') {
            let dir = launch.modules.iter().find(|(own, _)| own == path).map_or("", |(_, dir)| dir);
            let elsewhere = || items.get(&("", label[label.find('.')?..].to_owned()));
            let item = items.get(&(dir, label.to_owned())).or_else(elsewhere).copied();
            let doc = item.map_or(String::new(), |item| sources.items[item].comment.clone());
            names = item.map(|item| param_names(sources, item)).unwrap_or_default();
            api.functions.insert(
                it.function.clone(),
                Function { label: label.to_owned(), item, doc, is_documented: true, is_in_a_guide: false },
            );
        }
        api.catalog.add(Operation {
            template: it.template,
            params: it.params.iter().map(|name| type_named(name)).collect(),
            names,
            output: (!it.output.is_empty()).then(|| type_named(&it.output)),
            form: it.form,
            function: Some(it.function).filter(|key| !key.is_empty()),
            imports: it.imports,
            is_variadic: it.is_variadic,
            alters: it.alters,
            is_a_guess: it.is_a_guess,
            results: it.results,
            can_fail: it.can_fail,
        });
    }
    Ok(api)
}

/// With an empty one for a receiver.
fn param_names(sources: &Sources, item: usize) -> Vec<String> {
    let item = &sources.items[item];
    let text = &sources.files[&item.file][item.bytes.clone()];
    let header = text.split_once("{\n").map_or(text, |(header, _)| header);
    let Some(source) = Source::parse("header.go", header) else { return Vec::new() };
    let list = source.root().named_child(0).and_then(|function| field(function, &["parameters"]));
    let names =
        list.into_iter().flat_map(named_children).flat_map(named_children).filter(|it| it.kind() == "identifier");
    (!item.owner.is_empty()).then(String::new).into_iter().chain(names.map(|it| source.of(it).to_owned())).collect()
}

pub fn encode(program: &Call) -> Value {
    let node = |node: &Node| match node {
        Node::Int(value) => json!({ "t": value.to_string() }),
        Node::Float(value) => json!({ "t": format!("{value:?}") }),
        Node::Text(text) => json!({ "t": text }),
        Node::Bytes(bytes) => json!({ "b": bytes }),
        Node::Call(call) => encode(call),
    };
    let (args, steps) = (program.args.iter().map(node).collect(), program.steps.iter().map(encode).collect());
    Value::from_iter([
        ("o", program.op.into()),
        ("a", Value::Array(args)),
        ("s", Value::Array(steps)),
        ("n", program.times.into()),
    ])
}

pub fn test_file(subject: &Subject<'_>, path: &str, tests: &[Test]) -> String {
    let mut imports = BTreeSet::from_iter(tests.iter().flat_map(|test| &test.imports).map(String::as_str));
    imports.extend(["runtime/debug", "testing"]);
    imports.extend(tests.iter().any(|test| !test.can_fail).then_some("runtime"));
    imports.extend(tests.iter().any(|test| test.has_a_time_limit).then_some("time"));
    let is_foreign = |path: &&str| path.contains('.') || subject.launch.modules.iter().any(|(own, _)| own == path);
    let (foreign, standard): (Vec<&str>, Vec<&str>) = imports.into_iter().partition(is_foreign);
    let list = |paths: Vec<&str>| paths.into_iter().map(|path| format!("\t\"{path}\"\n")).collect::<String>();
    let mut text = format!(
        "package {}_test\n\nimport (\n{}\n{})\n",
        package_in(&subject.sources, paths::parent(path)),
        list(standard),
        list(foreign)
    );
    for test in tests {
        let check = if test.can_fail {
            "cause := recover(); cause != nil"
        } else {
            "cause, ok := recover().(runtime.Error); ok"
        };
        let guard = format!(
            "defer func() {{\n\tif {check} {{\n\t\tt.Errorf(\"panic: %v\\n%s\", cause, debug.Stack())\n\t}}\n}}()"
        );
        let lines = Vec::from_iter(guard.lines().map(str::to_owned).chain(test.statements.iter().cloned()));
        let body = match test.has_a_time_limit {
            false => Language::Go.block(&lines, 1),
            true => format!(
                "\tdone := make(chan struct{{}})\n\tgo func() {{\n\t\tdefer close(done)\n{}\t}}()\n\tselect {{\n\tcase <-done:\n\t\
                 case <-time.After(2 * time.Second):\n\t\tt.Fatal(\"did not finish\")\n\t}}\n",
                Language::Go.block(&lines, 2)
            ),
        };
        text +=
            &format!("\n// {}\nfunc {}(t *testing.T) {{\n{body}}}\n", test.about, finding::name(Language::Go, test));
    }
    text
}

fn package_in(sources: &Sources, dir: &str) -> String {
    let name = sources.files.iter().filter(|(file, _)| paths::parent(file) == dir).find_map(|(file, text)| {
        let source = Source::parse(file, text)?;
        descendants(source.root()).find(|it| it.kind() == "package_identifier").map(|it| source.of(it).to_owned())
    });
    name.unwrap_or_else(|| "adversarial".to_owned())
}
