//! What `init` changes outside `.forge/`: a few manifest entries, and the guard.

use super::vendor::{RUNTIME_CRATE, RUNTIME_KEY, RUNTIME_PACKAGE, runtime_dir};
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::paths;
use crate::seal::rust::file::File;
use crate::seal::rust::package::{MANIFEST, Package};
use crate::tree::Tree;
use forge_lock::rust::{GUARD_FILE, GUARD_TARGET};
use forge_lock::store::FORGE_DIR;
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value};

const GUARD: &str = "//! Written by `cargo forge init`. The build fails here when a locked test of this package is changed or gone.\n\
                     forge_runtime::guard!();\n";
const DEV_DEPENDENCIES: &str = "dev-dependencies";

/// Whether the package's guard is the one that `init` writes, give or take comments and layout.
pub fn has_guard(tree: &Tree, package: &Package) -> Result<bool> {
    let present = File::load(tree, &paths::join(&package.dir, GUARD_FILE)).ok().flatten();
    Ok(present.map(|file| file.digest()) == Some(File::parse(GUARD_FILE, GUARD.into())?.digest()))
}

pub fn wire(tree: &Tree, package: &Package) -> Result<Vec<Edit>> {
    let (mut manifests, guard) = (Manifests::open(tree, package)?, paths::join(&package.dir, GUARD_FILE));
    let clash = package
        .dependencies
        .get(RUNTIME_CRATE)
        .filter(|it| !it.is_for_tests_only && !it.source.starts_with(RUNTIME_PACKAGE));
    if clash.is_some() {
        return Err(Error::new(format!("{} already has a dependency called {RUNTIME_KEY}", package.manifest_path()))
            .remedy("give it another key, with `package = \"…\"`, then run `cargo forge init` again"));
    }
    manifests.own.depend_on_runtime(package)?;
    if let Some(table) = manifests.own.declared_guard() {
        ["test", "harness", "required-features"].iter().for_each(|key| drop(table.remove(key)));
    } else if !package.discovers("test") {
        manifests.own.declare_test(GUARD_TARGET, GUARD_FILE)?;
    }
    if package.manifest["package"]["publish"] != false {
        unpublished(package).for_each(|path| manifests.own.list("package", &path));
    }
    if package.workspace.0.is_empty() {
        manifests.workspace().list("workspace", FORGE_DIR);
    }
    let mut edits = manifests.edits();
    edits.extend((!has_guard(tree, package)?).then(|| Edit::write(guard, GUARD)));
    Ok(edits)
}

pub fn unwire(tree: &Tree, package: &Package) -> Result<Vec<Edit>> {
    let mut manifests = Manifests::open(tree, package)?;
    let document = &mut manifests.own.document;
    if let Some(table) = document.get_mut(DEV_DEPENDENCIES).and_then(Item::as_table_like_mut)
        && table.remove(RUNTIME_KEY).is_some()
        && table.is_empty()
    {
        document.remove(DEV_DEPENDENCIES);
    }
    match document.get_mut("test") {
        Some(Item::ArrayOfTables(tests)) => tests.retain(|test| !is_guard(test)),
        Some(Item::Value(Value::Array(tests))) => {
            tests.retain(|test| !test.as_inline_table().is_some_and(|test| is_guard(test)))
        }
        _ => {}
    }
    unpublished(package).for_each(|path| manifests.own.unlist("package", &path));
    manifests.workspace().unlist("workspace", FORGE_DIR);
    Ok([manifests.edits(), vec![Edit::remove(paths::join(&package.dir, GUARD_FILE))]].concat())
}

/// Declares a test target for `file` where cargo would not find one.
pub fn adopt(tree: &Tree, package: &Package, file: &str) -> Result<Vec<Edit>> {
    if package.rooted_at(tree, "test", file).is_some() {
        return Ok(Vec::new());
    }
    let mut manifest = Manifest::open(tree, package.manifest_path())?;
    if package.is_2015() && package.discovers("test") {
        // In that edition, declaring one test would hide the others.
        manifest.document["package"]["autotests"] = toml_edit::value(true);
    }
    manifest.declare_test(paths::file_name(file).trim_end_matches(".rs"), &paths::relative(&package.dir, file))?;
    Ok(manifest.edit().into_iter().collect())
}

/// What `init` adds to the package's folder, which `cargo package` would otherwise publish.
fn unpublished(package: &Package) -> impl Iterator<Item = String> {
    package.dir.is_empty().then_some(FORGE_DIR).into_iter().chain([GUARD_FILE]).map(|path| format!("/{path}"))
}

fn is_guard(test: &dyn TableLike) -> bool {
    test.get("name").and_then(Item::as_str) == Some(GUARD_TARGET)
}

struct Manifests {
    own: Manifest,
    /// `None` where the package's manifest is the workspace's too.
    outer: Option<Manifest>,
}

impl Manifests {
    fn open(tree: &Tree, package: &Package) -> Result<Self> {
        let outer = (package.workspace.0 != package.dir)
            .then(|| Manifest::open(tree, paths::join(&package.workspace.0, MANIFEST)));
        Ok(Self { own: Manifest::open(tree, package.manifest_path())?, outer: outer.transpose()? })
    }

    fn workspace(&mut self) -> &mut Manifest {
        self.outer.as_mut().unwrap_or(&mut self.own)
    }

    fn edits(self) -> Vec<Edit> {
        self.outer.into_iter().chain([self.own]).filter_map(Manifest::edit).collect()
    }
}

struct Manifest {
    path: String,
    document: DocumentMut,
    unedited: String,
    has_crlf: bool,
    has_byte_order_mark: bool,
}

impl Manifest {
    fn open(tree: &Tree, path: String) -> Result<Self> {
        let (bytes, text) = (tree.bytes(&path)?.unwrap_or_default(), tree.text(&path)?.unwrap_or_default());
        let document: DocumentMut =
            text.parse().map_err(|error: toml_edit::TomlError| Error::syntax(&path, 1, error.message()))?;
        let (has_crlf, has_byte_order_mark) = (bytes.contains(&b'\r'), bytes.starts_with("\u{feff}".as_bytes()));
        Ok(Self { path, unedited: document.to_string(), document, has_crlf, has_byte_order_mark })
    }

    fn edit(self) -> Option<Edit> {
        let text = Some(self.document.to_string()).filter(|text| *text != self.unedited)?;
        let text = if self.has_crlf { text.replace('\n', "\r\n") } else { text };
        Some(Edit::write(self.path, if self.has_byte_order_mark { format!("\u{feff}{text}") } else { text }))
    }

    fn malformed(path: &str, key: &str) -> Error {
        Error::new(format!("`{key}` in {path} is not what cargo expects"))
            .remedy("run `cargo check`, and fix what it reports")
    }

    /// Features that the user chose stay.
    fn depend_on_runtime(&mut self, package: &Package) -> Result<()> {
        let wanted = format!("{RUNTIME_PACKAGE} from {}", runtime_dir());
        if package.dependencies.get(RUNTIME_CRATE).is_some_and(|it| it.source == wanted) {
            return Ok(());
        }
        let key = if self.document.contains_key("dev_dependencies") { "dev_dependencies" } else { DEV_DEPENDENCIES };
        let section = self.document.entry(key).or_insert_with(toml_edit::table);
        let section = section.as_table_like_mut().ok_or_else(|| Self::malformed(&self.path, key))?;
        let path = paths::relative(&package.dir, &runtime_dir());
        let mut entry = InlineTable::from_iter([("package", RUNTIME_PACKAGE), ("path", &path)]);
        if let Some(features) = section.get(RUNTIME_KEY).and_then(|old| old.get("features")?.as_value()) {
            entry.insert("features", features.clone());
        }
        section.insert(RUNTIME_KEY, toml_edit::value(entry));
        Ok(())
    }

    fn declared_guard(&mut self) -> Option<&mut dyn TableLike> {
        match self.document.get_mut("test")? {
            Item::ArrayOfTables(tests) => Some(tests.iter_mut().find(|test| is_guard(*test))?),
            other => Some(
                other.as_array_mut()?.iter_mut().filter_map(Value::as_inline_table_mut).find(|test| is_guard(*test))?,
            ),
        }
    }

    fn declare_test(&mut self, name: &str, path: &str) -> Result<()> {
        let pairs = [("name", name), ("path", path)];
        match self.document.entry("test").or_insert(Item::ArrayOfTables(ArrayOfTables::new())) {
            Item::ArrayOfTables(tests) => tests.push(Table::from_iter(pairs)),
            Item::Value(Value::Array(tests)) => tests.push(InlineTable::from_iter(pairs)),
            _ => return Err(Self::malformed(&self.path, "test")),
        }
        Ok(())
    }

    /// Adds `path` to the `exclude` of a table that exists. A list that the workspace supplies is left alone.
    fn list(&mut self, table: &str, path: &str) {
        let Some(table) =
            self.document.get_mut(table).and_then(Item::as_table_like_mut).filter(|it| !it.contains_key("include"))
        else {
            return;
        };
        let Some(list) = table.entry("exclude").or_insert(toml_edit::value(Array::new())).as_array_mut() else {
            return;
        };
        if !list.iter().any(|known| known.as_str() == Some(path)) {
            let indent = list.iter().last().and_then(|last| last.decor().prefix()?.as_str()?.rsplit_once('\n'));
            match indent.map(|(_, indent)| format!("\n{indent}")) {
                Some(prefix) => list.push_formatted(Value::from(path).decorated(prefix, "")),
                None => list.push(path),
            }
        }
    }

    fn unlist(&mut self, table: &str, path: &str) {
        let Some(table) = self.document.get_mut(table).and_then(Item::as_table_like_mut) else { return };
        let Some(list) = table.get_mut("exclude").and_then(Item::as_array_mut).filter(|list| !list.is_empty()) else {
            return;
        };
        list.retain(|known| known.as_str() != Some(path));
        if list.is_empty() {
            table.remove("exclude");
        }
    }
}
