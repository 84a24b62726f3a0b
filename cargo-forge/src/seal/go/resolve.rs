//! Resolves the names in a declaration to test-side code, the implementation, or another module.

use super::module::{Location, Module};
use super::package::{Package, View, is_assertion_library};
use super::source::{Declaration, Kind};
use super::uses::{Name, Uses};
use crate::config::Config;
use crate::error::Result;
use crate::paths;
use crate::roles::{self, Language};
use crate::seal::among;
use crate::tree::Tree;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

const PREDECLARED: &str = "any append bool byte cap clear close comparable complex complex128 complex64 copy delete error \
    false float32 float64 imag int int16 int32 int64 int8 iota len make max min new nil panic print println real recover \
    rune string true uint uint16 uint32 uint64 uint8 uintptr";

pub fn is_predeclared(name: &str) -> bool {
    among(PREDECLARED, name)
}

/// The standard library's paths have no dot in their first step.
pub fn is_standard(import: &str) -> bool {
    !import.split('/').next().unwrap_or("").contains('.')
}

/// A declaration, with the package in which its names are resolved.
#[derive(Debug, Clone)]
pub struct Item {
    pub package: Arc<Package>,
    pub declaration: Arc<Declaration>,
}

impl Item {
    pub fn all<'a>(
        package: &'a Arc<Package>,
        declarations: impl IntoIterator<Item = &'a Arc<Declaration>>,
    ) -> impl Iterator<Item = Self> {
        declarations.into_iter().map(|found| Self { package: Arc::clone(package), declaration: Arc::clone(found) })
    }

    /// Its file and offset, which identify it.
    pub fn id(&self) -> Id {
        (self.declaration.file.source.file.clone(), self.declaration.node.span.start)
    }
}

pub type Id = (String, usize);

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.declaration, &other.declaration)
    }
}

impl Eq for Item {}

impl std::hash::Hash for Item {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.declaration).hash(state);
    }
}

/// Where the names of one declaration lead.
#[derive(Debug, Default)]
pub struct Links {
    pub support: Vec<Item>,
    /// Constants that the keys in its literals may mean.
    pub possible: Vec<Item>,
    /// Where each import outside the standard library leads, in words.
    pub imports: BTreeMap<String, String>,
    /// Names of the implementation.
    pub subjects: BTreeSet<String>,
    /// Names of the standard library and of other modules.
    pub foreign: BTreeSet<Name>,
}

/// Resolves names for the tests in one folder.
pub struct Resolver<'a> {
    pub tree: &'a Tree,
    pub module: &'a Module,
    pub internal: Arc<Package>,
    pub external: Arc<Package>,
    has_configured_helpers: bool,
    locations: HashMap<String, Rc<Location>>,
    links: HashMap<Id, Rc<Links>>,
}

impl<'a> Resolver<'a> {
    pub fn new(tree: &'a Tree, module: &'a Module, dir: &str) -> Result<Self> {
        Ok(Self {
            tree,
            module,
            internal: Package::load(tree, dir, View::Internal)?,
            external: Package::load(tree, dir, View::External)?,
            has_configured_helpers: !Config::load(tree)?.seal.test_side.is_empty(),
            locations: HashMap::new(),
            links: HashMap::new(),
        })
    }

    /// The two packages whose test files make up the test program.
    pub fn packages(&self) -> [Arc<Package>; 2] {
        [Arc::clone(&self.internal), Arc::clone(&self.external)]
    }

    pub fn locate(&mut self, import: &str) -> Rc<Location> {
        let located = || Rc::new(self.module.locate(self.tree, import));
        Rc::clone(self.locations.entry(import.to_owned()).or_insert_with(located))
    }

    /// The test-side code behind an import: the package, then its vendored copy. Whatever is given a `t` is test-side.
    pub fn helpers(&mut self, import: &str, given_t: bool) -> Result<Vec<Arc<Package>>> {
        let location = self.locate(import);
        let own = &self.internal.dir;
        let view = match &location.dir {
            Some(dir) if dir == own => return Ok(vec![Arc::clone(&self.internal)]),
            Some(dir) if roles::is_named_for_tests(Some(Language::Go), own, dir) => View::Helpers,
            _ if given_t => View::Helpers,
            _ if is_assertion_library(import) && paths::below(&self.module.path, import).is_none() => View::Helpers,
            _ if self.has_configured_helpers => View::Configured,
            _ => return Ok(Vec::new()),
        };
        location.dir.iter().chain(&location.vendored).map(|dir| Package::load(self.tree, dir, view)).collect()
    }

    /// The test-side declarations that `name` means inside `item`, dot imports aside.
    pub fn find(&mut self, item: &Item, name: &Name, given_t: bool) -> Result<Vec<Item>> {
        let packages = match name.package.as_str() {
            "" => vec![Arc::clone(&item.package)],
            import => self.helpers(import, given_t)?,
        };
        Ok(packages.iter().flat_map(|package| Item::all(package, package.named(&name.name))).collect())
    }

    pub fn links(&mut self, item: &Item) -> Result<Rc<Links>> {
        if let Some(links) = self.links.get(&item.id()) {
            return Ok(Rc::clone(links));
        }
        let links = Rc::new(self.resolve(item, &item.declaration.uses)?);
        self.links.insert(item.id(), Rc::clone(&links));
        Ok(links)
    }

    /// Resolves `uses`, which are all or some of those of `item`.
    pub fn resolve(&mut self, item: &Item, uses: &Uses) -> Result<Links> {
        let mut links = Links::default();
        let imports = &item.declaration.file.imports;
        for name in &uses.names {
            if !name.package.is_empty() {
                let given_t = uses.given_t.iter().any(|callee| callee.package == name.package);
                self.follow(item, name, given_t, &mut links)?;
                continue;
            }
            let found = self.find(item, name, false)?;
            if found.is_empty() && !is_predeclared(&name.name) {
                for import in imports.iter().filter(|import| import.name == ".") {
                    if name.name.starts_with(char::is_uppercase) {
                        let imported = Name { package: import.path.clone(), name: name.name.clone() };
                        self.follow(item, &imported, uses.given_t.contains(name), &mut links)?;
                    }
                }
                if matches!(item.package.view, View::Internal | View::Configured) {
                    links.subjects.insert(name.name.clone());
                }
            }
            links.support.extend(found);
        }
        for (_, name) in uses.qualified.iter().filter(|(qualifier, _)| item.package.named(qualifier).is_empty()) {
            for import in imports.iter().filter(|import| import.misnamed) {
                self.follow(item, &Name { package: import.path.clone(), name: name.clone() }, false, &mut links)?;
            }
        }
        let keys = uses.keys.iter().flat_map(|key| item.package.named(key));
        links.possible.extend(Item::all(&item.package, keys.filter(|key| key.kind == Kind::Constant)));
        Ok(links)
    }

    fn follow(&mut self, item: &Item, name: &Name, given_t: bool, links: &mut Links) -> Result<()> {
        let location = self.locate(&name.package);
        let found = self.find(item, name, given_t)?;
        let origin = match (&location.dir, &location.substitute) {
            (Some(dir), _) => Some(format!("./{dir}")),
            (_, Some(substitute)) => Some(substitute.clone()),
            _ => (!is_standard(&name.package)).then(|| "its published module".to_owned()),
        };
        links.imports.extend(origin.map(|origin| (name.package.clone(), origin)));
        if location.dir.is_none() {
            links.foreign.insert(name.clone());
        } else if found.is_empty() {
            links.subjects.insert(name.name.clone());
        }
        links.support.extend(found);
        Ok(())
    }
}
