//! Finds ambient code, which affects a test that never refers to it: `init`, `TestMain`, variable initialisers, and
//! statements in other tests that change what it reads.

use super::entry::Entry;
use super::package::{Package, View, is_assertion_library};
use super::reach::{self, Setting, Step};
use super::resolve::{Id, Item, Links, Resolver, is_predeclared, is_standard};
use super::source::{GoFile, Kind};
use super::uses::{Effect, Name, Target, Uses};
use crate::error::Result;
use crate::paths;
use crate::seal::core::{Graph, Node};
use crate::seal::{Part, PartKind, among};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

/// The ambient code of some packages.
#[derive(Default)]
pub struct Ambient {
    /// Start-up code that may affect any test.
    pub roots: Vec<Item>,
    /// Parts for every test that need no further walk.
    pub parts: Vec<Arc<Part>>,
    /// For each variable, the start-up code that affects only the tests which use it.
    pub preparers: HashMap<Id, Vec<Item>>,
    /// For each variable, the statements that change it and do not restore it.
    pub writers: HashMap<Id, Vec<Arc<Part>>>,
    /// Methods that test files add to the implementation's types.
    pub extensions: Vec<Item>,
    /// `TestMain` may exit with success without running the tests.
    pub may_decline: bool,
    /// The folders of the helper packages that were looked at.
    pub covered: HashSet<String>,
}

impl Ambient {
    /// Looks at `packages`, and at the helper packages that they import.
    pub fn of(resolver: &mut Resolver<'_>, mut packages: Vec<Arc<Package>>) -> Result<Self> {
        let mut ambient = Self::default();
        ambient.covered.extend(packages.iter().map(|package| package.dir.clone()));
        ambient.covered.insert(resolver.internal.dir.clone());
        while let Some(package) = packages.pop() {
            for source in &package.sources {
                ambient.read_header(resolver, source);
                // A library's start-up code is sealed only for the tests that reach it, so a new test may import a
                // library.
                for import in source.file.imports.iter().filter(|import| !is_assertion_library(&import.path)) {
                    let helpers = resolver.helpers(&import.path, false)?;
                    packages.extend(helpers.into_iter().filter(|helpers| ambient.covered.insert(helpers.dir.clone())));
                }
            }
            let flags = flag_variables(&package);
            for item in Item::all(&package, package.declarations()) {
                ambient.read_declaration(resolver, &item)?;
                if matches!(package.view, View::Internal | View::External) {
                    for effect in item.declaration.uses.effects.iter().filter(|effect| !effect.undone) {
                        ambient.read_effect(resolver, &item, effect, &flags)?;
                    }
                }
            }
        }
        Ok(ambient)
    }

    fn read_header(&mut self, resolver: &mut Resolver<'_>, source: &GoFile) {
        let fact = |name: String, value: &str| {
            Arc::new(Part::fact(PartKind::Ambient, &source.file.source.file, name, value).movable())
        };
        for directive in &source.file.directives {
            let words: Vec<&str> = directive.split_whitespace().collect();
            self.parts.push(fact(words[0].to_owned(), &words.join(" ")));
        }
        for import in source.file.imports.iter().filter(|import| import.name == "_") {
            if let Some(dir) = &resolver.locate(&import.path).dir {
                self.parts.push(fact(format!("import _ {}", import.path), &format!("./{dir}")));
            }
        }
    }

    fn read_declaration(&mut self, resolver: &mut Resolver<'_>, item: &Item) -> Result<()> {
        let declaration = &*item.declaration;
        if declaration.kind == Kind::Method {
            if item.package.view == View::Internal && item.package.named(&declaration.receiver).is_empty() {
                self.extensions.push(item.clone());
            }
            return Ok(());
        }
        // A name in an internal test file that shadows a builtin does so for the implementation too.
        let is_builtin =
            |name: &String| is_predeclared(name) && (resolver.module.speaks(21) || !among("min max", name));
        if item.package.view == View::Internal && declaration.names.iter().any(is_builtin) {
            self.roots.push(item.clone());
            return Ok(());
        }
        for name in &declaration.value.converted {
            if resolver.find(item, name, false)?.iter().any(|found| found.declaration.kind == Kind::Variable) {
                self.roots.push(item.clone());
                return Ok(());
            }
        }
        let uses = match (declaration.entry, &declaration.value.startup) {
            (Some(Entry::Main { faithful: false, may_decline }), _) => {
                self.may_decline |= may_decline;
                self.roots.push(item.clone());
                return Ok(());
            }
            (Some(Entry::Init | Entry::Main { .. }), _) => &declaration.uses,
            (_, Some(uses)) => uses,
            _ => return Ok(()),
        };
        let Some(variables) = confined_to(resolver, item, uses)? else {
            self.roots.push(item.clone());
            return Ok(());
        };
        for variable in variables {
            self.preparers.entry(variable).or_default().push(item.clone());
        }
        if declaration.kind == Kind::Function {
            self.parts.push(Arc::new(declaration.part(PartKind::Ambient).free_to_add()));
        }
        Ok(())
    }

    fn read_effect(
        &mut self,
        resolver: &mut Resolver<'_>,
        item: &Item,
        effect: &Effect,
        flags: &HashMap<&str, Item>,
    ) -> Result<()> {
        let file = &item.declaration.file;
        let part = |name: String| Arc::new(file.source.part(PartKind::Ambient, name, &effect.statement).movable());
        let variables = match &effect.target {
            Target::Variable(name) => resolver.find(item, name, false)?,
            Target::Flag(flag) if among("test.run test.skip test.short test.list test.count", flag) => {
                self.parts.push(part(format!("use of the flag {flag}")));
                return Ok(());
            }
            Target::Flag(flag) => flags.get(flag.as_str()).cloned().into_iter().collect(),
            Target::Process => {
                self.parts.push(part("exit that go test does not see".to_owned()));
                return Ok(());
            }
            Target::WorkingDirectory => {
                // A helper may leave it to its caller to restore the working directory.
                let stays = item.declaration.entry == Some(Entry::Test) && !item.declaration.uses.defers;
                self.parts.extend(stays.then(|| part("lasting change of directory".to_owned())));
                return Ok(());
            }
            Target::File(path) => {
                let data = paths::join(&item.package.dir, path);
                if path.starts_with("testdata/") && resolver.tree.is_file(&data) && !resolver.tree.is_ignored(&data)? {
                    self.parts.push(part(format!("write to {path}")));
                }
                return Ok(());
            }
        };
        for variable in variables {
            let part = part(format!("write to {}", variable.declaration.name()));
            self.writers.entry(variable.id()).or_default().push(part);
        }
        Ok(())
    }
}

/// The variables that hold a flag, by every word that may be its name.
fn flag_variables(package: &Arc<Package>) -> HashMap<&str, Item> {
    let mut flags = HashMap::new();
    for declaration in package.declarations().filter(|declaration| declaration.kind == Kind::Variable) {
        if declaration.uses.names.iter().any(|name| name.package == "flag") {
            let item = Item { package: Arc::clone(package), declaration: Arc::clone(declaration) };
            flags.extend(declaration.node.walk().filter_map(Node::string).map(|word| (word, item.clone())));
        }
    }
    flags
}

/// The test-side variables that start-up code may change. `None` if it may change anything else.
fn confined_to(resolver: &mut Resolver<'_>, root: &Item, uses: &Uses) -> Result<Option<BTreeSet<Id>>> {
    let own = resolver.resolve(root, uses)?;
    let mentions = uses.selected.iter().map(|name| name.as_str().into()).collect();
    let start = Step { mentions, ..Step::to(own.support.iter().map(reach::support)) };
    let reach = Graph::default().walk(None, start, |vertex| Setting::default().expand(resolver, vertex))?;
    let called: Vec<&Item> = reach::items(&reach).filter(|(_, is_spare)| !is_spare).map(|(item, _)| item).collect();
    let links = called.iter().map(|item| resolver.links(item)).collect::<Result<Vec<_>>>()?;
    let called = called.iter().zip(&links).map(|(item, links)| (*item, &item.declaration.uses, &**links));
    let code: Vec<(&Item, &Uses, &Links)> = std::iter::once((root, uses, &own)).chain(called).collect();
    let wants_a_value = root.declaration.kind == Kind::Variable && !root.declaration.value.is_discarded;
    let mut may_write = !wants_a_value;
    for (item, uses, links) in &code {
        let may_exit = matches!(item.declaration.entry, Some(Entry::Main { faithful: true, .. }));
        let is_allowed = |name: &Name| match is_standard(&name.package) {
            true => is_contained(name) || may_exit && name.package == "os" && name.name == "Exit",
            false => wants_a_value,
        };
        if !links.foreign.iter().all(is_allowed) || !(wants_a_value || links.subjects.is_empty()) {
            return Ok(None);
        }
        for effect in &uses.effects {
            match &effect.target {
                Target::Variable(name) if !resolver.find(item, name, false)?.is_empty() => may_write = true,
                _ => return Ok(None),
            }
        }
        may_write |= uses.mutates;
    }
    let variables = code.iter().skip(1).filter(|(item, ..)| may_write && item.declaration.kind == Kind::Variable);
    Ok(Some(variables.map(|(item, ..)| item.id()).collect()))
}

/// Whether a name of the standard library leaves the process, its flags and its files as a test expects them.
fn is_contained(Name { package, name }: &Name) -> bool {
    match package.as_str() {
        "os" => {
            let reading = "Getenv LookupEnv Environ Getwd Getpid Getuid Hostname Executable ReadFile ReadDir Open Stat \
                DirFS TempDir MkdirTemp RemoveAll Stdout Stderr File FileInfo FileMode PathSeparator DevNull";
            among(reading, name) || name.starts_with("Err") || name.starts_with("Is") || name.starts_with("Mode")
        }
        "syscall" => name.chars().all(|c| !c.is_lowercase()) || name == "Errno",
        "flag" => !among("Set Lookup CommandLine Visit VisitAll", name),
        "testing" => among("T TB B F M Short Verbose", name),
        "runtime" => !among("Goexit SetFinalizer AddCleanup", name),
        "reflect" => name != "NewAt",
        "unsafe" => among("Sizeof Alignof Offsetof", name),
        "io/ioutil" => name != "WriteFile",
        other => !among("os/exec os/signal plugin C", other),
    }
}
