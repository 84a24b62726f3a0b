//! The few settings that switch a test target off. A TOML parser would double the cost of building this crate, so
//! only plain `key = value` lines are understood; `cargo forge check` reads the rest.

use crate::repository::{join, Locks, Repository};
use forge_lock::rust::{GUARD_FILE, GUARD_TARGET};
use forge_lock::store::Lock;

#[derive(Default)]
struct Table {
    header: String,
    pairs: Vec<(String, String)>,
}

impl Table {
    fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }
}

pub struct Manifest(Vec<Table>);

impl Manifest {
    pub fn read(repository: &mut Repository, project: &str) -> Self {
        Self::at(repository, &join(project, "Cargo.toml"))
    }

    fn at(repository: &mut Repository, path: &str) -> Self {
        let text = repository.file(path).map(|file| file.text()).unwrap_or_default();
        let (mut tables, mut current, mut in_string) = (Vec::new(), Table::default(), false);
        let bare = |text: &str| text.trim().trim_matches(['"', '\'', '[', ']', ' ']).to_owned();
        for line in text.lines() {
            let content = if in_string { "" } else { line.split('#').next().unwrap_or("").trim() };
            in_string ^= (line.matches("\"\"\"").count() + line.matches("'''").count()) % 2 == 1;
            if content.starts_with('[') {
                tables.push(std::mem::replace(&mut current, Table { header: bare(content), pairs: Vec::new() }));
            } else if let Some((key, value)) = content.split_once('=') {
                current.pairs.push((bare(key), bare(value)));
            }
        }
        tables.push(current);
        Self(tables)
    }

    /// Why `cargo test` no longer runs a locked test, if this manifest is the cause.
    pub fn unplugs(&self, lock: &Lock) -> Option<String> {
        let setting = self.switches_off(lock.selector.split(' ').next()?, lock.condition.is_empty())?;
        Some(format!("is no longer run by `cargo test`: Cargo.toml sets `{setting}`"))
    }

    /// `target` is `lib`, or a kind and a name as in `test=parsing`.
    fn switches_off(&self, target: &str, needs_no_features: bool) -> Option<&'static str> {
        let (kind, name) = target.split_once('=').map_or((target, None), |(kind, name)| (kind, Some(name)));
        let is_target = |table: &&Table| table.header == kind && (name.is_none() || table.get("name") == name);
        let Some(table) = self.0.iter().find(is_target) else {
            let undiscovered = |table: &Table| table.header == "package" && table.get("autotests") == Some("false");
            let is_inline = self.0[0].get("test").is_some();
            return (kind == "test" && !is_inline && self.0.iter().any(undiscovered)).then_some("autotests = false");
        };
        match (table.get("test"), table.get("harness"), table.get("required-features")) {
            (Some("false"), ..) => Some("test = false"),
            (_, Some("false"), _) => Some("harness = false"),
            (.., Some(features)) if needs_no_features && !features.is_empty() => Some("required-features"),
            _ => None,
        }
    }
}

/// Why the package's guard no longer runs, if it does not.
pub fn missing_guard(repository: &mut Repository, project: &str) -> Option<String> {
    let path = join(project, GUARD_FILE);
    let is_intact = repository.file(&path).is_some_and(|file| {
        let Ok(source) = file.source() else { return false };
        source.items.iter().any(|item| item.name == "guard") && !source.items.iter().any(|item| item.has("cfg"))
    });
    let cause = match Manifest::read(repository, project).switches_off(&format!("test={GUARD_TARGET}"), true) {
        _ if !is_intact => "is gone or was changed".to_owned(),
        Some(setting) => format!("is switched off by `{setting}` in Cargo.toml"),
        None => return None,
    };
    Some(format!(
        "the guard of this package's locked tests, {path}, {cause}\nhelp: run `cargo forge init` to put it back"
    ))
}

/// Objects to a `runner`, which starts test binaries in cargo's place, unless the locked settings have one.
pub fn new_runner(repository: &mut Repository, settings: &Locks) -> Option<String> {
    if settings.record.parts.iter().any(|part| part.name.ends_with("runner")) {
        return None;
    }
    let project = settings.record.project.as_str();
    let folders = project.match_indices('/').map(|(end, _)| &project[..end]).chain(["", project]);
    let mut paths = folders.flat_map(|dir| [join(dir, ".cargo/config"), join(dir, ".cargo/config.toml")]);
    let has_runner = |table: &Table| table.header.starts_with("target.") && table.get("runner").is_some();
    let path = paths.find(|path| Manifest::at(repository, path).0.iter().any(has_runner))?;
    Some(format!(
        "{path} now sets a `runner` for the locked tests\n\
         help: remove it; if it is wanted, a person accepts it with `cargo forge approve`"
    ))
}
