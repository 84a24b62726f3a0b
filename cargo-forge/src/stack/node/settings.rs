//! Sealing what all of a project's tests depend on: scripts, config, ambient code and the adapter.

use super::config::{Config, setup_for_config};
use super::evaluate::{self, FROM_ROOT};
use super::options::{is_harmless, plain_name};
use super::project::Project;
use super::wire::{self, is_shim};
use crate::error::Result;
use crate::paths;
use crate::seal::javascript::ast::Node;
use crate::seal::javascript::{
    HOOKS, Item, Module, Outline, Reached, Runner, Sealer, Setup, Sources, Want, is_code, json, listed,
};
use crate::seal::{Part, PartKind, adapter_part};
use crate::tree::Tree;
use serde_json::Value;
use std::sync::Arc;

/// Options that name files which run around the tests. Only the exports in [`ENTRY_POINTS`] are called.
const SETUP_OPTIONS: &str = "setupFiles setupFilesAfterEnv globalSetup globalTeardown require file import";
const ENTRY_POINTS: &str = "default setup teardown mochaHooks mochaGlobalSetup mochaGlobalTeardown";
/// Options that name files which replace a piece of the runner.
const PLUGIN_OPTIONS: &str = "testEnvironment environment transform resolver runner testRunner testSequencer filter \
    testResultsProcessor snapshotSerializers snapshotResolver snapshotEnvironment preset reporters reporter \
    testReporter loader experimentalLoader ui";
const HARMLESS_IN_VITE: &str = "build preview cacheDir publicDir base clearScreen logLevel optimizeDeps server";
const PACKAGE_MANAGER_OPTIONS: &str = "scriptshell nodeoptions ignorescripts ifpresent shellemulator workspace \
    workspaces prefix userconfig globalconfig enableprepostscripts injectenvironmentfiles";

type Parts = Vec<Arc<Part>>;

fn setting(file: &str, name: impl Into<String>, value: impl Into<String>) -> Arc<Part> {
    Arc::new(Part::fact(PartKind::Setting, file, name, value))
}

pub fn parts(tree: &Tree, project: &Project) -> Result<Parts> {
    let manifest = paths::join(&project.dir, "package.json");
    let mut parts: Parts = project
        .plan
        .scripts
        .iter()
        .map(|(name, script)| setting(&manifest, format!("scripts.{name}"), script))
        .collect();
    for config in &project.configs {
        parts.extend(of_config(tree, project, config)?);
    }
    for dir in paths::ancestors(&project.dir) {
        parts.extend(package_manager(tree, dir)?);
    }
    parts.extend(unnamed_code(tree, project)?);
    let is_loaded = project.configs.iter().all(wire::loads_shim);
    parts.push(Arc::new(Part::fact(
        PartKind::Adapter,
        &manifest,
        "wiring",
        if is_loaded { "the adapter is loaded" } else { "the adapter is not loaded" },
    )));
    let language = Setup::new(project.runner, &project.dir);
    parts.push(Arc::new(adapter_part(
        tree,
        &language,
        wire::SHIM_DIR,
        &wire::shim_glob(project.runner),
        &wire::shims(project.runner),
    )?));
    Ok(parts)
}

/// The options of one config, and the code that they name.
pub fn of_config(tree: &Tree, project: &Project, config: &Config) -> Result<Parts> {
    let runner = config.runner;
    let mut reader = Reader { runner, parts: Vec::new(), wants: Vec::new() };
    let setup = setup_for_config(runner, &config.root);
    let sources = Sources { tree, setup: &setup };
    if let Some(manifest) = &config.manifest {
        reader.values(manifest, &format!("{}.", runner.program()), &json::read(tree, manifest)?[runner.program()]);
    }
    match config.file.as_deref() {
        Some(file) if is_code(file) => reader.program(sources, file)?,
        Some(file) => reader.values(file, "", &super::config::read(tree, runner, &config.folder, file)?),
        None => {}
    }
    let plugins = PLUGIN_OPTIONS.split_ascii_whitespace().flat_map(|key| config.strings(key));
    let mut whole_files: Vec<String> = plugins.filter_map(|name| code_file(sources, config, name)).collect();
    whole_files.extend(config.workspace_file(tree));
    if runner != Runner::Vitest {
        whole_files.extend(compiler_configs(tree, &project.dir, runner)?);
        let babel = &json::read(tree, &paths::join(&project.dir, "package.json"))?["babel"];
        reader.parts.extend(
            (!babel.is_null()).then(|| setting(&paths::join(&project.dir, "package.json"), "babel", babel.to_string())),
        );
    }
    for file in whole_files {
        match is_code(&file) {
            true => reader.wants.extend([Want::Load(file.clone()), Want::Export { file, name: None }]),
            false => reader.parts.push(setting(&file, "", json::read(tree, &file)?.to_string())),
        }
    }
    let mut parts = reader.parts;
    parts.extend(Sealer::new(sources, None).reach(reader.wants, &Reached::default())?.parts);

    let setup = project.setup(tree, config);
    let sources = Sources { tree, setup: &setup };
    let inline =
        config.options()["projects"].as_array().into_iter().flatten().map(|inner| inner.get("test").unwrap_or(inner));
    let mut wants = Vec::new();
    for key in SETUP_OPTIONS.split(' ') {
        for name in
            config.strings(key).into_iter().chain(inline.clone().flat_map(|options| json::strings(&options[key])))
        {
            let Some(file) = code_file(sources, config, name) else { continue };
            parts.push(Arc::new(Part::fact(PartKind::Binding, &file, key, name)));
            wants.extend(
                ENTRY_POINTS.split(' ').map(|name| Want::Export { file: file.clone(), name: Some(name.to_owned()) }),
            );
            wants.push(Want::Load(file));
        }
    }
    parts.extend(Sealer::new(sources, None).reach(wants, &Reached::default())?.parts);
    Ok(parts)
}

/// The file of the project that a string in a config names, if it names one.
pub fn code_file(sources: Sources<'_>, config: &Config, name: &str) -> Option<String> {
    let may_be_path = !is_shim(name)
        && !name.contains("node_modules")
        && (name.contains(['/', '.']) || name.starts_with(FROM_ROOT) || config.runner == Runner::Mocha);
    let file = may_be_path.then(|| sources.candidates(&config.path(name)))?.into_iter().next()?;
    (!sources.tree.is_ignored(&file).unwrap_or(false) && (is_code(&file) || file.ends_with(".json"))).then_some(file)
}

struct Reader {
    runner: Runner,
    parts: Parts,
    wants: Vec<Want>,
}

impl Reader {
    fn values(&mut self, file: &str, prefix: &str, options: &Value) {
        match options {
            Value::Object(entries) => {
                entries.iter().for_each(|(key, value)| self.value(file, prefix, key, value.clone()))
            }
            Value::Null => {}
            other => self.parts.push(setting(file, prefix, other.to_string())),
        }
    }

    fn value(&mut self, file: &str, prefix: &str, key: &str, mut value: Value) {
        let name = plain_name(key);
        if matches!(name.as_str(), "globalsetup" | "require" | "reporters" | "reporter") {
            let matters = |text: &&str| !is_shim(text) && (!name.starts_with("reporter") || is_code(text));
            value = json::strings(&value).into_iter().filter(matters).collect();
            if value == Value::Array(Vec::new()) {
                return;
            }
        } else if self.is_harmless(prefix, key)
            || name.ends_with("environment") && value == "node"
            || name == "allowonly" && value == false
        {
            return;
        }
        match value {
            Value::Object(_) if self.is_group(prefix, key) => self.values(file, &format!("{prefix}{key}."), &value),
            _ => self.parts.push(setting(file, format!("{prefix}{key}"), value.to_string())),
        }
    }

    fn is_harmless(&self, prefix: &str, key: &str) -> bool {
        match self.runner {
            Runner::Vitest if prefix.is_empty() => listed(HARMLESS_IN_VITE, key),
            Runner::Vitest => {
                is_harmless(self.runner, &plain_name(&format!("{}{key}", prefix.trim_start_matches("test."))))
            }
            runner => is_harmless(runner, &plain_name(key)),
        }
    }

    fn is_group(&self, prefix: &str, key: &str) -> bool {
        self.runner == Runner::Vitest && matches!((prefix, key), ("", "test") | ("test.", "sequence" | "expect"))
    }

    /// Options that are literals are judged one by one. All else that the program does is sealed as code.
    fn program(&mut self, sources: Sources<'_>, file: &str) -> Result<()> {
        let Some(module) = Module::read(sources.tree, file)? else { return Ok(()) };
        self.wants.push(Want::Load(file.to_owned()));
        let chain = evaluate::chain(&module);
        let named_exports = module.exports.keys().filter(|_| module.root.children.iter().any(assigns_export));
        if chain.last().is_none_or(|last| last.kind != "object") || named_exports.count() > 0 {
            self.wants.push(Want::Export { file: file.to_owned(), name: None });
            return Ok(());
        }
        let item = |node: &Node, name: &str| Item::new(&module.scope, node, PartKind::Setting, name);
        for (outer, inner) in chain.iter().zip(&chain[1..]) {
            let is_plain = outer.call().is_some_and(|(callee, arguments)| {
                arguments.len() == 1
                    && callee.identifier().is_some_and(|name| {
                        name.starts_with("define")
                            && module.scope.import_of(name).is_some_and(|import| import.specifier.starts_with("vite"))
                    })
            });
            if outer.identifier().is_none() && !is_plain {
                self.wants.push(Want::Code(Item {
                    holes: vec![Arc::clone(inner)],
                    ..item(outer, &format!("config {}", outer.sketch()))
                }));
            }
        }
        self.wants.extend(Outline::of(sources, &module)?.mutations.values().flatten().cloned().map(Want::Code));
        self.object(&module, "", chain[chain.len() - 1]);
        Ok(())
    }

    fn object(&mut self, module: &Module, prefix: &str, object: &Node) {
        let mut spreads = 0;
        for (index, property) in object.children.iter().enumerate() {
            let code = |name: String| Want::Code(Item::new(&module.scope, property, PartKind::Setting, &name));
            let Some(key) = property.key() else {
                spreads += 1;
                self.wants.push(code(format!("{prefix}spread {spreads}")));
                continue;
            };
            // A key loses to a later one of the same name, and which side of a spread it is on matters.
            let is_overridden = object.children[index + 1..].iter().any(|later| later.key() == Some(key));
            let before = self.parts.len() + self.wants.len();
            match property.get("value").map(|value| (value, evaluate::literal(value))) {
                _ if is_overridden => {}
                Some((value, _)) if value.kind == "object" && self.is_group(prefix, key) => {
                    self.object(module, &format!("{prefix}{key}."), value)
                }
                Some((_, Some(value))) => self.value(module.file(), prefix, key, value),
                Some((value, None)) if self.is_harmless(prefix, key) && !(key == "reporters" && holds_code(value)) => {}
                _ => self.wants.push(code(format!("{prefix}{key}"))),
            }
            if spreads > 0 && self.parts.len() + self.wants.len() > before {
                self.parts.push(setting(
                    module.file(),
                    format!("place of {prefix}{key}"),
                    format!("after spread {spreads}"),
                ));
            }
        }
    }
}

fn holds_code(node: &Node) -> bool {
    crate::seal::javascript::ast::contains(node, &|inner| inner.is_function() || inner.kind == "new_expression")
}

/// `module.exports.key = …`, which changes the config after the fact.
fn assigns_export(statement: &Node) -> bool {
    let target = statement.children.first().and_then(|assignment| assignment.get("left"));
    target.is_some_and(|target| matches!(target.dotted()[..], ["module", "exports", _] | ["exports", _]))
}

/// What configures the compiler that rewrites the code on its way into the runner.
fn compiler_configs(tree: &Tree, project: &str, runner: Runner) -> Result<Vec<String>> {
    let names = "{babel.config.*,.babelrc,.babelrc.*,.swcrc}";
    let mut files = tree.list(project, names)?.to_vec();
    if runner == Runner::Jest {
        files.extend(
            tree.list(project, "*/**/{.babelrc,.babelrc.*}")?
                .iter()
                .filter(|file| !tree.is_ignored(file).unwrap_or(false))
                .cloned(),
        );
    }
    files.retain(|file| is_code(file) || matches!(paths::extension(file), "json" | "babelrc" | "swcrc"));
    Ok(files)
}

/// What changes how scripts run, or where a dependency comes from. Other keys may hold tokens, and are not read.
fn package_manager(tree: &Tree, dir: &str) -> Result<Parts> {
    let mut parts = Vec::new();
    for file in [".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml"].map(|name| paths::join(dir, name)) {
        for line in tree.text(&file)?.unwrap_or_default().lines().map(str::trim) {
            let (key, value) = line.split_once(['=', ':', ' ', '\t']).unwrap_or((line, ""));
            let key = key.trim_matches(['"', '\'', '[', ']']);
            if listed(PACKAGE_MANAGER_OPTIONS, &plain_name(key).replace('_', "")) {
                parts.push(setting(&file, key, value.trim_matches(['=', ' ', '"', '\''])));
            }
        }
    }
    let file = paths::join(dir, "package.json");
    let manifest = json::read(tree, &file)?;
    let tables = ["dependencies", "devDependencies", "optionalDependencies", "overrides", "resolutions"]
        .map(|key| &manifest[key]);
    for (name, value) in
        tables.into_iter().chain([&manifest["pnpm"]["overrides"]]).filter_map(Value::as_object).flatten()
    {
        for source in json::strings(value) {
            if source.contains([':', '/']) && !source.starts_with("workspace:") && !source.starts_with("catalog:") {
                // An alias may move to another version, and an address may hold a password.
                let source = source
                    .rsplit_once('@')
                    .map_or(source, |(before, after)| if source.starts_with("npm:") { before } else { after });
                parts.push(setting(&file, format!("source of {name}"), source));
            }
        }
    }
    Ok(parts)
}

/// Code that runs without any config naming it.
fn unnamed_code(tree: &Tree, project: &Project) -> Result<Parts> {
    let setup = project.setup(tree, &project.configs[0]);
    let sources = Sources { tree, setup: &setup };
    let (mut parts, mut wants) = (Vec::new(), Vec::new());
    match project.runner {
        // These stand in for packages in every test.
        Runner::Jest => {
            let config = &project.configs[0];
            for root in [config.strings("roots"), vec!["."]].concat() {
                for file in tree
                    .list(&config.path(&format!("{root}/__mocks__")), "{*,@*/*}")?
                    .iter()
                    .filter(|file| is_code(file))
                {
                    parts.push(setting(file, "manual mock", "present"));
                    wants.extend([Want::Load(file.clone()), Want::Export { file: file.clone(), name: None }]);
                }
            }
        }
        // mocha loads all files into one process, where a hook outside any suite, a patch or an `only` reaches every test.
        Runner::Mocha => {
            for file in spec_files(tree, project)? {
                // A file that does not parse stops mocha itself.
                let Ok(Some(module)) = Module::read(tree, &file) else { continue };
                let outline = Outline::of(sources, &module)?;
                let is_hook = |item: &&Item| listed(HOOKS, item.name.split('(').next().unwrap_or(""));
                let hooks =
                    outline.blocks[0].effects.iter().filter(is_hook).chain(&outline.focused).chain(&outline.patches);
                wants.extend(
                    hooks
                        .filter(|_| !outline.tests.is_empty())
                        .map(|hook| Want::Code(Item { kind: PartKind::Ambient, ..hook.clone() })),
                );
                wants.extend(outline.tests.is_empty().then_some(Want::Load(file)));
            }
        }
        Runner::Vitest | Runner::NodeTest => {}
    }
    parts.extend(Sealer::new(sources, None).reach(wants, &Reached::default())?.parts);
    Ok(parts)
}

/// Every file that the runner would load as a test file, apart from what a build made.
pub fn spec_files(tree: &Tree, project: &Project) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for file in tree.list(&project.dir, "**/*.{js,cjs,mjs,jsx,ts,cts,mts,tsx}")?.iter() {
        if project.invocation_for(tree, file)?.is_some() && !tree.is_ignored(file)? {
            files.push(file.clone());
        }
    }
    Ok(files)
}
