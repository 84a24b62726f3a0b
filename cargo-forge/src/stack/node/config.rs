//! Finding the config that a runner reads.

use super::evaluate::{self, Evaluator, FROM_ROOT};
use super::options::{self, Argument};
use super::shim;
use crate::error::Result;
use crate::paths;
use crate::seal::javascript::{Module, Runner, Setup, Sources, is_code, json};
use crate::tree::Tree;
use serde_json::Value;

/// The config in force for one way of starting a runner in one folder.
#[derive(Debug, Clone)]
pub struct Config {
    pub runner: Runner,
    /// Where the runner is started.
    pub folder: String,
    /// The file that wins, unless the options are in package.json or nowhere.
    pub file: Option<String>,
    /// The package.json whose key for the runner is read.
    pub manifest: Option<String>,
    /// The folder that paths in it start from.
    pub root: String,
    /// All of it. For vitest, that includes vite's options.
    pub whole: Value,
    pub arguments: Vec<Argument>,
}

/// The names of a runner's config files, the winner first.
fn file_names(runner: Runner) -> Vec<String> {
    let (stems, extensions): (&[&str], &str) = match runner {
        Runner::Jest => (&["jest.config"], "js ts mjs mts cjs cts json"),
        Runner::Vitest => (&["vitest.config", "vite.config"], "ts mts cts js mjs cjs"),
        Runner::Mocha => (&[".mocharc"], "cjs js mjs yaml yml jsonc json"),
        Runner::NodeTest => (&[], ""),
    };
    stems.iter().flat_map(|stem| extensions.split(' ').map(move |extension| format!("{stem}.{extension}"))).collect()
}

pub fn file_in(tree: &Tree, runner: Runner, folder: &str) -> Option<String> {
    file_names(runner).iter().map(|name| paths::join(folder, name)).find(|file| tree.is_file(file))
}

/// How the imports of a config file are resolved.
pub fn setup_for_config(runner: Runner, folder: &str) -> Setup {
    Setup { reads_config: true, ..Setup::new(runner, folder) }
}

impl Config {
    pub fn load(tree: &Tree, runner: Runner, folder: &str, arguments: &[Argument]) -> Result<Self> {
        let is_off = |flag: &str| arguments.iter().any(|argument| argument.words[0] == flag);
        let named = options::values(arguments, "config").pop().map(|file| paths::join(folder, file));
        // jest stops at the package; the others look upwards.
        let mut folders = paths::ancestors(folder).take(if runner == Runner::Jest { 1 } else { usize::MAX });
        let file =
            named.or_else(|| folders.find_map(|dir| file_in(tree, runner, dir))).filter(|_| !is_off("--no-config"));
        let file = file.filter(|file| paths::file_name(file) != "package.json");
        let reads_manifest =
            runner == Runner::Jest && file.is_none() || runner == Runner::Mocha && !is_off("--no-package");
        let manifest = reads_manifest.then(|| paths::join(folder, "package.json"));
        let mut whole = match &file {
            Some(file) => read(tree, runner, folder, file)?,
            None => Value::Null,
        };
        if let Some(manifest) = &manifest {
            whole = evaluate::merged(json::read(tree, manifest)?[runner.program()].clone(), whole);
        }
        let home = file.as_deref().filter(|_| runner == Runner::Jest).map_or(folder, paths::parent);
        let mut config = Self {
            runner,
            folder: folder.to_owned(),
            root: home.to_owned(),
            file,
            manifest,
            whole,
            arguments: arguments.to_vec(),
        };
        let root = config.strings(if runner == Runner::Jest { "rootDir" } else { "root" }).pop();
        if let Some(root) = root.or(config.whole["root"].as_str()) {
            config.root = config.path(root);
        }
        Ok(config)
    }

    /// The runner's own options.
    pub fn options(&self) -> &Value {
        if self.runner == Runner::Vitest { &self.whole["test"] } else { &self.whole }
    }

    /// The known strings of an option, from the config and then the command line.
    pub fn strings(&self, key: &str) -> Vec<&str> {
        [json::strings(&self.options()[key]), options::values(&self.arguments, &options::plain_name(key))].concat()
    }

    /// The words on the command line that belong to no option.
    pub fn words(&self) -> Vec<&str> {
        options::values(&self.arguments, "")
    }

    /// The repository path that a string in the config means.
    pub fn path(&self, text: &str) -> String {
        match text.strip_prefix(FROM_ROOT) {
            Some(path) => paths::join("", path),
            None => paths::join(&self.root, text.trim_start_matches("<rootDir>")),
        }
    }

    /// The file of the project that a string in the config names, if it names one.
    pub fn code_file(&self, sources: Sources<'_>, name: &str) -> Option<String> {
        let looks_like_path = name.contains(['/', '.']) || self.runner == Runner::Mocha;
        if !looks_like_path || shim::is_entry(name) || name.contains("node_modules") {
            return None;
        }
        let file = sources.candidates(&self.path(name)).into_iter().next()?;
        let is_built = sources.tree.is_ignored(&file).unwrap_or(false);
        (!is_built && (is_code(&file) || file.ends_with(".json"))).then_some(file)
    }

    /// Whether it hands its tests to further configs, as in a workspace.
    pub fn has_projects(&self, tree: &Tree) -> bool {
        ["projects", "workspace"].iter().any(|key| self.options().get(key).is_some())
            || self.workspace_file(tree).is_some()
    }

    /// Where vitest 3 and earlier list their projects.
    pub fn workspace_file(&self, tree: &Tree) -> Option<String> {
        let extensions = if self.runner == Runner::Vitest { &["ts", "mts", "js", "mjs", "json"][..] } else { &[] };
        extensions
            .iter()
            .map(|extension| self.path(&format!("vitest.workspace.{extension}")))
            .find(|file| tree.is_file(file))
    }

    /// In a workspace, the config of the package that holds `file`, if that has one.
    pub fn nested(&self, tree: &Tree, file: &str) -> Result<Option<Self>> {
        if !self.has_projects(tree) {
            return Ok(None);
        }
        for folder in paths::ancestors(paths::parent(file)).take_while(|folder| folder.len() > self.root.len()) {
            let manifest = json::read(tree, &paths::join(folder, "package.json"))?;
            if file_in(tree, self.runner, folder).is_some() || manifest.get(self.runner.program()).is_some() {
                let mut config = Self::load(tree, self.runner, folder, &[])?;
                // It may have merged the workspace's config, whose list of projects means nothing here.
                let options =
                    if self.runner == Runner::Vitest { config.whole.get_mut("test") } else { Some(&mut config.whole) };
                options.and_then(Value::as_object_mut).map(|options| options.remove("projects"));
                return Ok(Some(config));
            }
        }
        Ok(None)
    }
}

/// The value of one config file.
pub fn read(tree: &Tree, runner: Runner, folder: &str, file: &str) -> Result<Value> {
    if is_code(file) {
        let evaluator = Evaluator { sources: Sources { tree, setup: &setup_for_config(runner, folder) } };
        return Ok(Module::read(tree, file)?.map(|module| evaluator.module(&module)).unwrap_or_default());
    }
    if !matches!(paths::extension(file), "yml" | "yaml") {
        return Ok(Value::clone(&*json::read(tree, file)?));
    }
    Ok(crate::seal::yaml::parse(file, &tree.text(file)?.unwrap_or_default())?.into_iter().next().unwrap_or_default())
}
