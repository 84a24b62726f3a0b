//! Resolves an import to a package, a test-side file or a file of the implementation.

use super::module::{Export, Module};
use super::scope::{self, Definition, Import, Scope};
use super::{Setup, is_code, json};
use crate::error::Result;
use crate::paths;
use crate::roles::{self, Language};
use crate::seal::core::{Kind, Node, among};
use crate::tree::Tree;
use serde_json::Value;
use std::sync::Arc;

const BUILT_IN: &str = "assert assert/strict async_hooks buffer child_process crypto events fs fs/promises http https \
    module net os path process querystring readline stream stream/promises timers timers/promises url util vm \
    worker_threads zlib";

/// How many aliases, re-exports or `extends` are followed in a row.
const HOPS: usize = 16;

/// Resolves and loads a project's files as its runner would.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub tree: &'a Tree,
    pub setup: &'a Setup,
}

/// The result of resolving one import.
pub struct Resolved {
    pub target: Target,
    /// A description, if the file that was found shadows another that the import could mean.
    pub shadow: Option<String>,
}

/// What an import refers to.
pub enum Target {
    Package(String),
    /// A test-side file.
    Support(String),
    /// The path without extension or `/index`, so that converting or splitting the module changes nothing.
    Implementation(String),
}

impl Target {
    pub fn support(&self) -> Option<&str> {
        if let Self::Support(file) = self { Some(file) } else { None }
    }

    pub fn name(&self) -> &str {
        let (Self::Package(name) | Self::Support(name) | Self::Implementation(name)) = self;
        name
    }
}

impl Sources<'_> {
    /// Distinguishes memos of projects and runners that share a file.
    pub fn key(&self, subject: &str) -> String {
        let Setup { project, runner, variant, reads_config, .. } = self.setup;
        format!("{project}\0{runner:?}\0{variant}\0{reads_config}\0{subject}")
    }

    pub fn resolve(&self, from: &str, specifier: &str) -> Result<Arc<Resolved>> {
        let dir = paths::parent(from);
        self.tree.memo(&self.key(&format!("{dir}\0{specifier}")), |tree| Sources { tree, ..*self }.find(dir, specifier))
    }

    /// The test-side module that `specifier` names, if it names one.
    pub fn support(&self, from: &str, specifier: &str) -> Result<Option<Arc<Module>>> {
        match &self.resolve(from, specifier)?.target {
            Target::Support(file) if is_module(file) => Module::read(self.tree, file),
            _ => Ok(None),
        }
    }

    /// The function or value that a name, or a property of an imported module, stands for on the test side.
    pub fn value_of(&self, scope: &Arc<Scope>, expression: &Node) -> Option<(Arc<Scope>, Node)> {
        match expression.steps()[..] {
            [name] => self.value_named(scope, name, HOPS),
            [module, name] => {
                let import =
                    scope.import_of(module).filter(|import| import.export.as_deref().is_none_or(|e| e == "default"))?;
                self.exported(scope, &Import { export: Some(name.to_owned()), ..import.clone() }, HOPS)
            }
            _ => None,
        }
    }

    fn value_named(&self, scope: &Arc<Scope>, name: &str, hops: usize) -> Option<(Arc<Scope>, Node)> {
        let (scope, definitions) = scope.lookup(name)?;
        match definitions.last()? {
            Definition::Code(node) if node.kind != Kind::Define => Some((Arc::clone(scope), node.clone())),
            Definition::Code(node) => Some((Arc::clone(scope), scope::plain_value(node)?.clone())),
            Definition::Import(import) => self.exported(scope, import, hops.checked_sub(1)?),
            _ => None,
        }
    }

    /// A module that cannot be read yields nothing here. Sealing it reports the error.
    fn exported(&self, scope: &Arc<Scope>, import: &Import, hops: usize) -> Option<(Arc<Scope>, Node)> {
        let module = self.support(&scope.source.file, &import.specifier).ok()??;
        let name = import.export.as_deref().unwrap_or("default");
        match module.supplying(name).last()?.1 {
            Export::Local(name) => self.value_named(&module.scope, name, hops),
            Export::Code(node) => Some((Arc::clone(&module.scope), node.clone())),
            Export::Forwarded(inner) => {
                let export = inner.export.clone().or_else(|| Some(name.to_owned()));
                self.exported(&module.scope, &Import { export, ..inner.clone() }, hops.checked_sub(1)?)
            }
        }
    }

    fn find(&self, dir: &str, specifier: &str) -> Result<Resolved> {
        let package = |name: &str, shadow| Ok(Resolved { target: Target::Package(name.to_owned()), shadow });
        if is_built_in(specifier) {
            return package(specifier.trim_start_matches("node:"), None);
        }
        let specifier = specifier.split('?').next().unwrap_or(specifier);
        let aliased = self.setup.aliases.iter().find_map(|alias| alias.apply(specifier));
        let bases = match aliased {
            Some(bases) => bases,
            None if specifier.starts_with('.') => vec![paths::join(dir, specifier)],
            None if specifier.starts_with('#') => self.package_imports(dir, specifier)?,
            None => self.bare(dir, specifier)?,
        };
        let Some(base) = bases.iter().find(|base| !self.candidates(base).is_empty()).or(bases.first()) else {
            let between = paths::ancestors(dir).take_while(|folder| folder.len() > self.setup.project.len());
            let mut nested = between.map(|folder| paths::join(folder, &format!("node_modules/{specifier}")));
            return package(specifier, nested.find(|path| self.tree.is_dir(path) || !self.candidates(path).is_empty()));
        };
        let mut candidates = Vec::new();
        for candidate in self.candidates(base) {
            // What git ignores is built, and missing from a fresh clone.
            if !self.tree.is_ignored(&candidate)? {
                candidates.push(candidate);
            }
        }
        let rival = candidates.iter().skip(1).find(|rival| is_module(rival));
        let shadow = rival.map(|rival| format!("{} is found before {rival}", candidates[0]));
        let target = match candidates.first() {
            Some(file) if self.is_sealed(file)? => Target::Support(file.clone()),
            _ => Target::Implementation(stem(base).to_owned()),
        };
        Ok(Resolved { target, shadow })
    }

    /// A config file's imports are config too, unless they are the program itself or the adapter.
    fn is_sealed(&self, file: &str) -> Result<bool> {
        let is_program = || file.split('/').any(|step| among("src lib app dist build package.json", step));
        let is_foreign = file.split('/').any(|step| matches!(step, ".forge" | "node_modules"));
        Ok(!is_foreign
            && (roles::is_test_side(self.tree, Language::JavaScript, &self.setup.project, file)?
                || self.setup.reads_config && !is_program()))
    }

    /// The files that `base` may mean, the winner first. A folder's index counts only where no file does.
    pub fn candidates(&self, base: &str) -> Vec<String> {
        let extended = |base: &str| -> Vec<String> {
            self.setup.extensions.iter().map(|extension| format!("{base}.{extension}")).collect()
        };
        let existing =
            |paths: Vec<String>| -> Vec<String> { paths.into_iter().filter(|path| self.tree.is_file(path)).collect() };
        // TypeScript is imported under the name of its output.
        let sources: &[&str] = match paths::extension(base) {
            "js" => &["ts", "tsx"],
            "jsx" => &["tsx"],
            "mjs" => &["mts"],
            "cjs" => &["cts"],
            _ => &[],
        };
        let without_extension = base.rsplit_once('.').map_or(base, |(name, _)| name);
        let mut names = vec![base.to_owned()];
        names.extend(sources.iter().map(|extension| format!("{without_extension}.{extension}")));
        if !is_code(base) {
            names.extend(extended(base));
        }
        let files = existing(names);
        if files.is_empty() && self.tree.is_dir(base) { existing(extended(&paths::join(base, "index"))) } else { files }
    }

    /// The paths that tsconfig or the runner's module folders give a bare specifier. None means a package.
    fn bare(&self, dir: &str, specifier: &str) -> Result<Vec<String>> {
        let (mut mapped, mut roots) = (Vec::new(), self.setup.module_roots.clone());
        let named =
            paths::ancestors(dir).flat_map(|dir| ["tsconfig.json", "jsconfig.json"].map(|name| paths::join(dir, name)));
        let mut config = named.into_iter().find(|file| self.tree.is_file(file));
        let (mut base_url, mut table) = (None, None);
        for _ in 0..HOPS {
            let Some(file) = config.take() else { break };
            // The runner decides whether a broken tsconfig matters.
            let Ok(document) = json::read(self.tree, &file) else { break };
            let (folder, options) = (paths::parent(&file), &document["compilerOptions"]);
            base_url = base_url.or_else(|| options["baseUrl"].as_str().map(|url| paths::join(folder, url)));
            table = table.or_else(|| options.get("paths").map(|paths| (folder.to_owned(), paths.clone())));
            let parent = document["extends"].as_str().filter(|parent| parent.starts_with('.'));
            config = parent.map(|parent| paths::join(folder, &format!("{}.json", parent.trim_end_matches(".json"))));
        }
        if let Some((folder, table)) = &table {
            mapped = substitute(table, specifier, base_url.as_deref().unwrap_or(folder));
            if table.get("*").is_some() {
                mapped.retain(|base| !self.candidates(base).is_empty());
            }
        }
        roots.extend(base_url);
        let rooted = roots.iter().map(|root| paths::join(root, specifier));
        mapped.extend(rooted.filter(|base| !base.contains("node_modules") && !self.candidates(base).is_empty()));
        mapped.retain(|base| !base.contains("node_modules"));
        Ok(mapped)
    }

    fn package_imports(&self, dir: &str, specifier: &str) -> Result<Vec<String>> {
        let mut manifests = paths::ancestors(dir).map(|dir| paths::join(dir, "package.json"));
        let Some(manifest) = manifests.find(|file| self.tree.is_file(file)) else { return Ok(Vec::new()) };
        Ok(substitute(&json::read(self.tree, &manifest)?["imports"], specifier, paths::parent(&manifest)))
    }
}

/// Looks `specifier` up in a table of patterns with one `*`, as tsconfig and package.json have them.
fn substitute(table: &Value, specifier: &str, folder: &str) -> Vec<String> {
    let matching =
        table.as_object().into_iter().flatten().filter_map(|(pattern, targets)| match pattern.split_once('*') {
            Some((head, tail)) => Some((head.len(), specifier.strip_prefix(head)?.strip_suffix(tail)?, targets)),
            None => (pattern == specifier).then_some((usize::MAX, "", targets)),
        });
    let Some((_, star, targets)) = matching.max_by_key(|(fixed, ..)| *fixed) else { return Vec::new() };
    json::strings(targets).into_iter().map(|target| paths::join(folder, &target.replace('*', star))).collect()
}

pub fn is_built_in(specifier: &str) -> bool {
    specifier.starts_with("node:") || among(BUILT_IN, specifier)
}

/// Whether an imported file is run as code. Node runs one without an extension, too.
pub fn is_module(file: &str) -> bool {
    is_code(file) || paths::extension(file).is_empty()
}

fn stem(path: &str) -> &str {
    let name = path.rsplit_once('.').filter(|_| is_code(path)).map_or(path, |(name, _)| name);
    name.strip_suffix("/index").unwrap_or(name)
}
