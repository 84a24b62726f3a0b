//! Resolves a dotted name to test-side code, to the implementation, or to something outside the repository.

use super::module::{Module, Place};
use crate::error::Result;
use crate::paths;
use crate::roles::{self, Language};
use crate::seal::compare::steps_of;
use crate::seal::core::{Kind, split_root};
use crate::seal::{Part, among};
use crate::tree::Tree;
use std::collections::HashSet;
use std::sync::Arc;

/// Imports that lead in a circle can make a name grow without end.
pub const LONGEST_NAME: usize = 400;

/// Modules that a project does not define. A file of such a name shadows one.
const WELL_KNOWN: &str = "pytest _pytest pluggy mock hypothesis numpy pandas requests yaml freezegun abc argparse array \
    ast asyncio base64 bisect builtins calendar cmath codecs collections concurrent configparser contextlib copy csv \
    dataclasses datetime decimal difflib doctest email enum filecmp fnmatch fractions functools gc glob gzip hashlib \
    heapq hmac html http importlib inspect io ipaddress itertools json locale logging math multiprocessing numbers \
    operator os pathlib pickle platform pprint queue random re runpy secrets shlex shutil signal socket sqlite3 ssl \
    statistics string struct subprocess sys tarfile tempfile textwrap threading time timeit tomllib traceback types \
    typing unicodedata unittest urllib uuid warnings weakref xml zipfile zlib zoneinfo";

/// A model of Python's import system, based on the files alone.
#[derive(Clone)]
pub struct Imports {
    pub project: String,
    /// The folders on `sys.path`.
    pub roots: Vec<String>,
}

/// A module that a dotted name passes through.
pub struct Step {
    pub file: String,
    /// What is left of the name there; empty if it names the module.
    pub rest: String,
}

/// The modules that resolving one dotted name passes through.
#[derive(Default)]
pub struct Route {
    /// The test-side modules.
    pub steps: Vec<Step>,
    /// The folders in which the implementation has a module of the first name.
    pub providers: Vec<String>,
    /// The last file of the implementation that the name passes through.
    pub implementation: Option<Step>,
    pub is_well_known: bool,
}

impl Route {
    pub fn is_implementation(&self) -> bool {
        self.steps.is_empty() && !self.providers.is_empty()
    }

    /// What is sealed about it. The implementation may move, and may not exist yet, but it may not shadow anything.
    pub fn describe(&self) -> String {
        let mut files: Vec<&str> = self.steps.iter().map(|step| &*step.file).collect();
        // An `__init__.py` that comes or goes changes a name only by defining it, which shows as support.
        files.retain(|file| paths::file_name(file) != "__init__.py");
        if self.providers.len() > usize::from(!self.is_well_known) {
            files.extend(self.providers.iter().map(|dir| if dir.is_empty() { "." } else { dir }));
        }
        files.sort_unstable();
        if files.is_empty() { String::new() } else { format!(" in {}", files.join(", ")) }
    }
}

impl Imports {
    /// A key for [`Tree::memo`], for a value that depends on how imports resolve.
    pub fn key(&self, name: &str) -> String {
        format!("{}\0{}\0\0{name}", self.project, self.roots.join("\0"))
    }

    pub fn is_test_side(&self, tree: &Tree, path: &str) -> Result<bool> {
        roles::is_test_side(tree, Language::Python, &self.project, path)
    }

    /// Follows `dotted`, as written in an import in the file `from`.
    pub fn route(&self, tree: &Tree, from: &str, dotted: &str) -> Result<Arc<Route>> {
        let name = dotted.trim_start_matches('.');
        let dots = dotted.len() - name.len();
        let package = paths::join(from, &"../".repeat(dots));
        tree.memo(&self.key(&format!("{}\0{dotted}", if dots > 0 { &package } else { "" })), |tree| {
            let mut route =
                Route { is_well_known: dots == 0 && among(WELL_KNOWN, split_root(name).0), ..Route::default() };
            if dots > 0 {
                self.visit(tree, &paths::join(&package, "__init__.py"), name, &mut route)?;
                self.descend(tree, &package, name, &mut route)?;
                route.providers.truncate(1);
                return Ok(route);
            }
            for root in &self.roots {
                self.descend(tree, root, name, &mut route)?;
            }
            // A namespace package has no `__init__.py`, and yields to any other module of its name.
            if route.steps.is_empty() && route.providers.is_empty() && !route.is_well_known {
                let mut folders = self.roots.iter().map(|root| paths::join(root, split_root(name).0));
                if let Some(folder) = folders.find(|folder| tree.is_dir(folder))
                    && !self.is_test_side(tree, &folder)?
                {
                    route.providers.push(paths::parent(&folder).to_owned());
                }
            }
            Ok(route)
        })
    }

    /// `binding`, with where the import of `target` leads.
    pub fn link(&self, tree: &Tree, binding: Part, target: &str) -> Result<Part> {
        let (route, name) = (self.route(tree, &binding.file, target)?, binding.name.clone());
        Ok(match route.steps.last() {
            _ if route.providers.len() > usize::from(!route.is_well_known) => binding,
            Some(Step { file, rest }) => {
                let module = file.trim_end_matches(".py").trim_end_matches("/__init__");
                let steps = [""].into_iter().chain(module.split('/')).chain(rest.split_terminator('.'));
                binding.linking(&name, steps.map(str::to_owned).collect(), true)
            }
            None => {
                let steps = steps_of(&binding.file, target);
                binding.linking(&name, steps, false)
            }
        })
    }

    fn descend(&self, tree: &Tree, root: &str, mut name: &str, route: &mut Route) -> Result<()> {
        let mut folder = root.to_owned();
        while !name.is_empty() {
            let (step, rest) = split_root(name);
            let (is_first, path) = (folder == root, paths::join(&folder, step));
            name = rest.trim_start_matches('.');
            let is_folder = tree.is_dir(&path);
            let files = is_folder.then(|| format!("{path}/__init__.py")).into_iter().chain([format!("{path}.py")]);
            for file in files {
                if self.visit(tree, &file, name, route)? && is_first && !route.providers.iter().any(|dir| dir == root) {
                    route.providers.push(root.to_owned());
                }
            }
            // Python also imports bytecode that has no source, which no honest project relies on.
            if is_first && tree.is_file(&format!("{path}.pyc")) {
                route.providers.extend([format!("{path}.pyc"), root.to_owned()]);
            }
            if !is_folder {
                break;
            }
            folder = path;
        }
        Ok(())
    }

    /// Notes `file` if it is test-side, and says whether it is part of the implementation.
    fn visit(&self, tree: &Tree, file: &str, rest: &str, route: &mut Route) -> Result<bool> {
        if !tree.is_file(file) {
            return Ok(false);
        }
        let is_test_side = self.is_test_side(tree, file)?;
        if is_test_side && !route.steps.iter().any(|step| step.file == file) {
            route.steps.push(Step { file: file.to_owned(), rest: rest.to_owned() });
        }
        if !is_test_side {
            route.implementation = Some(Step { file: file.to_owned(), rest: rest.to_owned() });
        }
        Ok(!is_test_side)
    }

    /// The test-side statements that define the global `dotted` of `module`, through any imports.
    pub fn definitions(&self, tree: &Tree, module: &Arc<Module>, dotted: &str) -> Result<Vec<Place>> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let mut pending = vec![(Arc::clone(module), dotted.to_owned())];
        while let Some((module, dotted)) = pending.pop() {
            if dotted.len() > LONGEST_NAME || !seen.insert((module.source.file.clone(), dotted.clone())) {
                continue;
            }
            let (root, rest) = split_root(&dotted);
            for statement in module.scope.named(root).iter().chain(module.scope.named("*")) {
                if statement.node.kind != Kind::Import && rest.is_empty() && statement.binds(root) {
                    found.push(Place::new(&module, statement));
                }
                for target in import_targets(&statement.node, root, rest) {
                    for step in self
                        .route(tree, &module.source.file, &target)?
                        .steps
                        .iter()
                        .filter(|step| !step.rest.is_empty())
                    {
                        pending.push((Module::load(tree, &step.file)?, step.rest.clone()));
                    }
                }
            }
        }
        Ok(found)
    }

    /// Every global of `module`, with those that it takes from test-side modules by `*`.
    pub fn globals(&self, tree: &Tree, module: &Arc<Module>) -> Result<Vec<String>> {
        let (mut names, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![Arc::clone(module)]);
        while let Some(module) = pending.pop() {
            names.extend(module.scope.names().map(str::to_owned));
            let imports = module.scope.named("*").iter().flat_map(|statement| statement.node.walk());
            for (from, _) in imports.filter(|node| node.text == "*").filter_map(|node| node.imported()) {
                for step in &self.route(tree, &module.source.file, from)?.steps {
                    if step.rest.is_empty() && seen.insert(step.file.clone()) {
                        pending.push(Module::load(tree, &step.file)?);
                    }
                }
            }
        }
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }
}

/// What `root` followed by `rest` may stand for, by the imports in the statement `node`.
pub fn import_targets(node: &crate::seal::core::Node, root: &str, rest: &str) -> Vec<String> {
    let mut targets = Vec::new();
    super::uses::bindings(node, &mut |name, binder| match binder.imported() {
        Some((_, target)) if name == root => targets.push(format!("{target}{rest}")),
        Some((module, _)) if name == "*" && module.ends_with('.') => targets.push(format!("{module}{root}{rest}")),
        Some((module, _)) if name == "*" => targets.push(format!("{module}.{root}{rest}")),
        _ => {}
    });
    targets
}

/// The folder that pytest puts on `sys.path` to import `file`: the first one up that is no package.
pub fn import_root(tree: &Tree, file: &str) -> String {
    let mut folders = paths::ancestors(paths::parent(file));
    folders.find(|dir| !tree.is_file(&paths::join(dir, "__init__.py"))).unwrap_or("").to_owned()
}
