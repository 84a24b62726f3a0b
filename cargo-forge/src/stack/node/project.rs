//! One runner in one package: its scripts and configs, and the language that they set up.

use super::config::{self, Config};
use super::reach::{self, Reach};
use super::scripts::Plan;
use super::{aliases, settings};
use crate::error::Result;
use crate::paths;
use crate::seal::javascript::{Runner, Setup, Sources, json};
use crate::seal::{FileSeal, Language};
use crate::tree::Tree;
use std::sync::Arc;

pub struct Project {
    pub runner: Runner,
    pub dir: String,
    pub plan: Arc<Plan>,
    /// One for each invocation of the plan.
    pub configs: Vec<Config>,
}

impl Project {
    pub fn load(tree: &Tree, runner: Runner, dir: &str) -> Result<Arc<Self>> {
        tree.memo(&format!("{runner:?}\0{dir}"), |tree| {
            let plan = Plan::of(tree, runner, dir)?;
            let configs =
                plan.invocations.iter().map(|invocation| Config::load(tree, runner, dir, &invocation.arguments));
            Ok(Self { runner, dir: dir.to_owned(), configs: configs.collect::<Result<_>>()?, plan })
        })
    }

    /// The folders of the packages that use `runner`, without those that a workspace above them runs.
    pub fn detect(tree: &Tree, runner: Runner, files: &[String]) -> Result<Vec<String>> {
        let is_fixture = |file: &str| {
            file.split('/')
                .any(|step| matches!(step.trim_matches('_'), "fixtures" | "fixture" | "testdata" | "node_modules"))
        };
        let manifests = files.iter().filter(|file| paths::file_name(file) == "package.json" && !is_fixture(file));
        let mut folders: Vec<&str> = manifests.map(|file| paths::parent(file)).collect();
        folders.sort_unstable();
        let (mut found, mut workspaces) = (Vec::new(), Vec::new());
        for dir in folders {
            let manifest = match json::read(tree, &paths::join(dir, "package.json")) {
                Ok(manifest) => manifest,
                Err(error) if dir.is_empty() => return Err(error),
                // Below the root, a manifest that does not parse is a template.
                Err(_) => continue,
            };
            let scripted: Vec<Runner> = Runner::ALL
                .into_iter()
                .filter(|any| Plan::of(tree, *any, dir).is_ok_and(|plan| plan.has_script()))
                .collect();
            let has_config =
                config::file_in(tree, runner, dir).is_some_and(|file| !paths::file_name(&file).starts_with("vite."));
            let is_installed =
                runner != Runner::NodeTest && manifest["devDependencies"].get(runner.program()).is_some();
            let is_implied = has_config
                || manifest.get(runner.program()).is_some()
                || is_installed && dir.is_empty() && manifest["scripts"].get("test").is_none();
            // These start a jest of their own, and refuse options that they do not know.
            let is_wrapped =
                |script: &str| ["react-scripts", "craco", "react-app-rewired"].iter().any(|it| script.contains(it));
            let is_implied = is_implied && !manifest["scripts"]["test"].as_str().is_some_and(is_wrapped);
            let is_covered = workspaces.iter().any(|workspace: &&str| paths::below(workspace, dir).is_some());
            if !is_covered && (scripted.contains(&runner) || scripted.is_empty() && is_implied) {
                found.push(dir.to_owned());
                workspaces.extend(Self::load(tree, runner, dir)?.configs[0].has_projects(tree).then_some(dir));
            }
        }
        Ok(found)
    }

    /// The index of the first invocation that runs `file`.
    pub fn invocation_for(&self, tree: &Tree, file: &str) -> Result<Option<usize>> {
        for index in (0..self.configs.len()).filter(|_| reach::may_hold_tests(file)) {
            if self.reaches(tree, index, file)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    pub fn reaches(&self, tree: &Tree, index: usize, file: &str) -> Result<bool> {
        let nested = self.configs[index].nested(tree, file)?;
        let config = nested.as_ref().unwrap_or(&self.configs[index]);
        let key = format!("{:?}\0{}\0{index}\0{}", self.runner, self.dir, config.root);
        Ok(tree.memo(&key, |_| Ok(Reach::of(config)))?.includes(file))
    }

    /// Every file that the runner would load as a test file, apart from what a build made.
    pub fn spec_files(&self, tree: &Tree) -> Result<Vec<String>> {
        let mut files = Vec::new();
        for file in tree.list(&self.dir, "**/*.{js,cjs,mjs,jsx,ts,cts,mts,tsx}")?.iter() {
            if self.invocation_for(tree, file)?.is_some() && !tree.is_ignored(file)? {
                files.push(file.clone());
            }
        }
        Ok(files)
    }

    /// How the runner resolves imports under `config`.
    pub fn setup(&self, tree: &Tree, config: &Config) -> Setup {
        let mut setup = Setup::new(self.runner, &self.dir);
        setup.variant = config.file.clone().unwrap_or_else(|| config.root.clone());
        let (options, vite) = (config.options(), &config.whole["resolve"]);
        let extensions = [json::strings(&options["moduleFileExtensions"]), json::strings(&vite["extensions"])].concat();
        if !extensions.is_empty() {
            setup.extensions =
                extensions.iter().map(|extension| extension.trim_start_matches('.').to_owned()).collect();
        }
        let roots = [config.strings("modulePaths"), config.strings("moduleDirectories")].concat();
        setup.module_roots =
            roots.iter().filter(|root| !root.contains("node_modules")).map(|root| config.path(root)).collect();
        setup.aliases = aliases::of(config);
        let sources = Sources { tree, setup: &setup };
        let named = ["setupFiles", "setupFilesAfterEnv", "require"].iter().flat_map(|key| config.strings(key));
        setup.setup_files = named.filter_map(|name| config.code_file(sources, name)).collect();
        setup
    }

    /// The setup for a test file, and the config of its own package where that is not the project's.
    pub fn setup_for(&self, tree: &Tree, file: &str) -> Result<(Setup, Option<Config>)> {
        let config = &self.configs[self.invocation_for(tree, file)?.unwrap_or(0)];
        let nested = config.nested(tree, file)?;
        Ok((self.setup(tree, nested.as_ref().unwrap_or(config)), nested))
    }
}

impl Language for Arc<Project> {
    fn seal_file(&self, tree: &Tree, file: &str) -> Result<FileSeal> {
        if self.invocation_for(tree, file)?.is_none() {
            return Ok(FileSeal::default());
        }
        let (setup, nested) = self.setup_for(tree, file)?;
        let mut seal = setup.seal_file(tree, file)?;
        if let Some(config) = nested {
            let key = format!("{:?}\0{}\0{}", self.runner, self.dir, config.root);
            seal.shared.extend(tree.memo(&key, |tree| settings::of_config(tree, self, &config))?.iter().cloned());
        }
        Ok(seal)
    }
}
