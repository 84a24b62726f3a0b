//! Sealing what all of a project's tests depend on: scripts, config, ambient code and the adapter.

use super::config::{self, Config, setup_for_config};
use super::config_reader::ConfigReader;
use super::project::Project;
use super::{Parts, package_manager, setting, shim};
use crate::error::Result;
use crate::paths;
use crate::seal::among;
use crate::seal::javascript::{HOOKS, Item, Module, Outline, Runner, Sealer, Sources, Want, is_code, json};
use crate::seal::{Part, PartKind, adapter_part};
use crate::tree::Tree;
use std::sync::Arc;

/// Options that name files which run around the tests. Only the exports in [`ENTRY_POINTS`] are called.
const SETUP_OPTIONS: &str = "setupFiles setupFilesAfterEnv globalSetup globalTeardown require file import";
const ENTRY_POINTS: &str = "default setup teardown mochaHooks mochaGlobalSetup mochaGlobalTeardown";
/// Options that name files which replace a piece of the runner.
const PLUGIN_OPTIONS: &str = "testEnvironment environment transform resolver runner testRunner testSequencer filter \
    testResultsProcessor snapshotSerializers snapshotResolver snapshotEnvironment preset reporters reporter \
    testReporter loader experimentalLoader ui";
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
        parts.extend(package_manager::parts(tree, dir)?);
    }
    parts.extend(unnamed_code(tree, project)?);
    let is_loaded = project.configs.iter().all(shim::is_loaded_by);
    parts.push(Arc::new(Part::fact(
        PartKind::Adapter,
        &manifest,
        "wiring",
        if is_loaded { "the adapter is loaded" } else { "the adapter is not loaded" },
    )));
    parts.push(Arc::new(adapter_part(
        tree,
        crate::seal::digest_file,
        shim::DIR,
        &shim::glob(project.runner),
        &shim::files(project.runner),
    )?));
    Ok(parts)
}

/// The options of one config, and the code that they name.
pub fn of_config(tree: &Tree, project: &Project, config: &Config) -> Result<Parts> {
    Ok([options_and_plugins(tree, project, config)?, setup_files(tree, project, config)?].concat())
}

fn options_and_plugins(tree: &Tree, project: &Project, config: &Config) -> Result<Parts> {
    let runner = config.runner;
    let mut reader = ConfigReader::new(runner);
    let setup = setup_for_config(runner, &config.root);
    let sources = Sources { tree, setup: &setup };
    if let Some(manifest) = &config.manifest {
        reader.values(manifest, &format!("{}.", runner.program()), &json::read(tree, manifest)?[runner.program()]);
    }
    match config.file.as_deref() {
        Some(file) if is_code(file) => reader.program(sources, file)?,
        Some(file) => reader.values(file, "", &config::read(tree, runner, &config.folder, file)?),
        None => {}
    }
    let plugins = PLUGIN_OPTIONS.split_ascii_whitespace().flat_map(|key| config.strings(key));
    let mut whole_files: Vec<String> = plugins.filter_map(|name| config.code_file(sources, name)).collect();
    whole_files.extend(config.workspace_file(tree));
    if runner != Runner::Vitest {
        whole_files.extend(compiler_configs(tree, &project.dir, runner)?);
        let manifest = paths::join(&project.dir, "package.json");
        let babel = &json::read(tree, &manifest)?["babel"];
        reader.parts.extend((!babel.is_null()).then(|| setting(&manifest, "babel", babel.to_string())));
    }
    for file in whole_files {
        match is_code(&file) {
            true => reader.wants.extend([Want::Load(file.clone()), Want::Export { file, name: None }]),
            false => reader.parts.push(setting(&file, "", json::read(tree, &file)?.to_string())),
        }
    }
    let mut parts = reader.parts;
    parts.extend(Sealer::parts(sources, &config.path("package.json"), reader.wants)?);
    Ok(parts)
}

fn setup_files(tree: &Tree, project: &Project, config: &Config) -> Result<Parts> {
    let setup = project.setup(tree, config);
    let sources = Sources { tree, setup: &setup };
    let inline =
        config.options()["projects"].as_array().into_iter().flatten().map(|inner| inner.get("test").unwrap_or(inner));
    let (mut parts, mut wants) = (Vec::new(), Vec::new());
    for key in SETUP_OPTIONS.split(' ') {
        for name in
            config.strings(key).into_iter().chain(inline.clone().flat_map(|options| json::strings(&options[key])))
        {
            let Some(file) = config.code_file(sources, name) else { continue };
            parts.push(Arc::new(Part::fact(PartKind::Binding, &file, key, name)));
            wants.extend(
                ENTRY_POINTS.split(' ').map(|name| Want::Export { file: file.clone(), name: Some(name.to_owned()) }),
            );
            wants.push(Want::Load(file));
        }
    }
    parts.extend(Sealer::parts(sources, &config.path("package.json"), wants)?);
    Ok(parts)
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
            for file in project.spec_files(tree)? {
                let Some(module) = Module::read(tree, &file)? else { continue };
                let outline = Outline::of(sources, &module)?;
                let is_hook = |item: &&Item| among(HOOKS, item.name.split('(').next().unwrap_or(""));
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
    parts.extend(Sealer::parts(sources, &paths::join(&project.dir, "package.json"), wants)?);
    Ok(parts)
}
