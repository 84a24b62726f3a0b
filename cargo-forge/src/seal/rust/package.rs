//! Reads targets and dependencies from `Cargo.toml` directly, since sealing starts no process.

use crate::error::Result;
use crate::paths;
use crate::tree::Tree;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;

pub const MANIFEST: &str = "Cargo.toml";

/// A TOML file as plain data; `Null` if there is none.
pub fn toml(tree: &Tree, path: &str) -> Result<Arc<Value>> {
    tree.memo(&format!("toml\0{path}"), |tree| match tree.text(path)? {
        None => Ok(Value::Null),
        Some(text) => crate::seal::toml::parse(path, &text),
    })
}

pub fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// A library, binary or test target of a package.
#[derive(Debug, Clone)]
pub struct Target {
    pub kind: &'static str,
    pub name: String,
    pub root: String,
    /// `cargo test` runs it under the standard harness.
    pub runs: bool,
    pub required_features: Vec<String>,
}

impl Target {
    /// As in cargo's flag for it, without the dashes.
    pub fn flag(&self) -> String {
        if self.kind == "lib" { "lib".to_owned() } else { format!("{}={}", self.kind, self.name) }
    }
}

/// One dependency in a manifest.
#[derive(Debug, Clone)]
pub struct Dependency {
    /// The package and where it comes from, without its version.
    pub source: String,
    pub dir: Option<String>,
    pub is_for_tests_only: bool,
}

/// A Cargo package, as its manifest describes it.
pub struct Package {
    pub dir: String,
    pub manifest: Arc<Value>,
    /// The folder and the manifest of the workspace, which may be the package's own.
    pub workspace: (String, Arc<Value>),
    /// By the name that code uses.
    pub dependencies: BTreeMap<String, Dependency>,
}

impl Package {
    pub fn load(tree: &Tree, dir: &str) -> Result<Arc<Self>> {
        tree.memo(dir, |tree| {
            let manifest = toml(tree, &paths::join(dir, MANIFEST))?;
            let workspace = workspace_of(tree, dir, &manifest)?.unwrap_or((dir.to_owned(), Arc::clone(&manifest)));
            let mut package = Self { dir: dir.to_owned(), manifest, workspace, dependencies: BTreeMap::new() };
            package.dependencies = package.read_dependencies();
            Ok(package)
        })
    }

    pub fn manifest_path(&self) -> String {
        paths::join(&self.dir, MANIFEST)
    }

    pub fn name(&self) -> &str {
        self.manifest["package"]["name"].as_str().unwrap_or("")
    }

    pub fn is_2015(&self) -> bool {
        matches!(&self.manifest["package"]["edition"], edition if edition.is_null() || edition == "2015")
    }

    pub fn library(&self, tree: &Tree) -> Option<Target> {
        let table = &self.manifest["lib"];
        let mut library = self.target("lib", self.name(), paths::join(&self.dir, "src/lib.rs"), table);
        library.name = library.name.replace('-', "_");
        (table.is_object() || (self.manifest["package"]["autolib"] != false && tree.is_file(&library.root)))
            .then_some(library)
    }

    /// Whether cargo finds targets of this kind without being told of them.
    pub fn discovers(&self, kind: &str) -> bool {
        let key = if kind == "bench" { "autobenches".to_owned() } else { format!("auto{kind}s") };
        self.manifest["package"][key].as_bool().unwrap_or(!(self.is_2015() && self.manifest[kind].is_array()))
    }

    /// The target of this kind whose root is `file`, found without listing a folder.
    pub fn rooted_at(&self, tree: &Tree, kind: &'static str, file: &str) -> Option<Target> {
        let declared = self.declared(tree, kind);
        declared.iter().find(|target| target.root == file).cloned().or_else(|| self.discovered(kind, file, &declared))
    }

    /// Every binary, or every integration test.
    pub fn targets(&self, tree: &Tree, kind: &'static str) -> Result<Arc<Vec<Target>>> {
        tree.memo(&format!("{kind} targets\0{}", self.dir), |tree| {
            let mut roots = tree.list(&self.folder(kind), "{*.rs,*/main.rs}")?.to_vec();
            roots
                .extend(Some(paths::join(&self.dir, "src/main.rs")).filter(|main| kind == "bin" && tree.is_file(main)));
            let declared = self.declared(tree, kind);
            let mut targets: Vec<Target> =
                roots.iter().filter_map(|root| self.discovered(kind, root, &declared)).collect();
            targets.extend(declared.iter().cloned());
            targets.sort_by(|a, b| a.root.cmp(&b.root));
            Ok(targets)
        })
    }

    /// Whether plain `cargo test` turns the feature on.
    pub fn is_default_feature(&self, feature: &str) -> bool {
        let mut on = vec!["default"];
        let mut next = 0;
        while let Some(&name) = on.get(next) {
            for enabled in strings(&self.manifest["features"][name]).filter_map(|it| it.split('/').next()) {
                if !on.contains(&enabled) {
                    on.push(enabled);
                }
            }
            next += 1;
        }
        on.contains(&feature)
    }

    fn folder(&self, kind: &str) -> String {
        let folder = match kind {
            "bin" => "src/bin",
            "test" => "tests",
            "bench" => "benches",
            _ => "examples",
        };
        paths::join(&self.dir, folder)
    }

    fn discovered(&self, kind: &'static str, file: &str, declared: &[Target]) -> Option<Target> {
        let name = match paths::below(&self.folder(kind), file) {
            Some(rest) => rest.strip_suffix("/main.rs").or(rest.strip_suffix(".rs"))?,
            None => Some(self.name()).filter(|_| kind == "bin" && file == paths::join(&self.dir, "src/main.rs"))?,
        };
        let is_declared = declared.iter().any(|target| target.name == name || target.root == file);
        (self.discovers(kind) && !is_declared && !name.contains('/'))
            .then(|| self.target(kind, name, file.to_owned(), &Value::Null))
    }

    fn declared(&self, tree: &Tree, kind: &'static str) -> Arc<Vec<Target>> {
        let target = |tree: &Tree, table: &Value| {
            let (name, folder) = (table["name"].as_str()?, self.folder(kind));
            let mut roots = vec![format!("{folder}/{name}.rs"), format!("{folder}/{name}/main.rs")];
            roots.extend((kind == "bin").then(|| paths::join(&self.dir, "src/main.rs")));
            let root = roots.iter().find(|root| table["path"].is_string() || tree.is_file(root)).unwrap_or(&roots[0]);
            Some(self.target(kind, name, root.clone(), table))
        };
        let all = |tree: &Tree| {
            Ok(self.manifest[kind].as_array().into_iter().flatten().filter_map(|it| target(tree, it)).collect())
        };
        tree.memo(&format!("declared {kind}\0{}", self.dir), all).unwrap_or_default()
    }

    fn target(&self, kind: &'static str, name: &str, root: String, table: &Value) -> Target {
        Target {
            kind,
            name: table["name"].as_str().unwrap_or(name).to_owned(),
            root: table["path"].as_str().map_or(root, |path| paths::join(&self.dir, path)),
            runs: table["harness"] != false && table["test"].as_bool().unwrap_or(!matches!(kind, "bench" | "example")),
            required_features: strings(&table["required-features"]).map(str::to_owned).collect(),
        }
    }

    fn read_dependencies(&self) -> BTreeMap<String, Dependency> {
        let mut found: BTreeMap<String, Vec<Dependency>> = BTreeMap::new();
        for holder in entries(&self.manifest["target"]).map(|(_, table)| table).chain([&*self.manifest]) {
            for section in ["dependencies", "dev-dependencies", "dev_dependencies"] {
                for (key, own) in entries(&holder[section]) {
                    let (base, spec) = match own["workspace"] == true {
                        true => (&self.workspace.0, &self.workspace.1["workspace"]["dependencies"][key]),
                        false => (&self.dir, own),
                    };
                    let dir = spec["path"].as_str().map(|path| paths::join(base, path));
                    let place = dir.as_deref().or(spec["git"].as_str()).or(spec["registry"].as_str());
                    let source =
                        format!("{} from {}", spec["package"].as_str().unwrap_or(key), place.unwrap_or("the registry"));
                    let dependency = Dependency { source, dir, is_for_tests_only: section != "dependencies" };
                    found.entry(key.replace('-', "_")).or_default().push(dependency);
                }
            }
        }
        let merge = |mut all: Vec<Dependency>| {
            all.sort_by(|a, b| (&a.source, a.is_for_tests_only).cmp(&(&b.source, b.is_for_tests_only)));
            all.dedup_by(|a, b| a.source == b.source);
            let source = all.iter().map(|it| &*it.source).collect::<Vec<_>>().join(", or ");
            Dependency { source, ..all.swap_remove(0) }
        };
        found.into_iter().map(|(name, all)| (name, merge(all))).collect()
    }
}

fn workspace_of(tree: &Tree, dir: &str, manifest: &Value) -> Result<Option<(String, Arc<Value>)>> {
    let named = manifest["package"]["workspace"].as_str().map(|path| paths::join(dir, path));
    for root in named.as_deref().into_iter().chain(paths::ancestors(dir)) {
        let candidate = toml(tree, &paths::join(root, MANIFEST))?;
        let holds = |key: &str| {
            strings(&candidate["workspace"][key]).any(|it| paths::below(&paths::join(root, it), dir).is_some())
        };
        if candidate["workspace"].is_object() && (!holds("exclude") || holds("members")) {
            return Ok(Some((root.to_owned(), candidate)));
        }
    }
    Ok(None)
}
