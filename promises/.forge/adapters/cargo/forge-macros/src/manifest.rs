//! The few settings that switch a test target off. A TOML parser would double the cost of building this crate, so
//! only plain `key = value` lines are understood; `cargo forge check` reads the rest.

use crate::repository::{join, File, Locks, Repository};
use forge_lock::rust::{Source, GUARD_FILE, GUARD_TARGET};
use forge_lock::store::{Lock, Record};
use std::rc::Rc;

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
    pub fn unplugs(&self, record: &Record, lock: &Lock) -> Option<String> {
        let target = lock.selector.split(' ').next()?;
        let is_another_root =
            |path: &&str| !record.parts.iter().any(|part| part.file.ends_with(path.trim_start_matches(['.', '/'])));
        let moved =
            self.declaration(target).and_then(|table| table.get("path")).filter(is_another_root).map(|_| "path");
        let setting = moved.or_else(|| self.switches_off(target, lock.condition.is_empty()))?;
        Some(format!("is no longer run by `cargo test`: Cargo.toml sets `{setting}`"))
    }

    /// `target` is `lib`, or a kind and a name as in `test=parsing`.
    fn declaration(&self, target: &str) -> Option<&Table> {
        let (kind, name) = target.split_once('=').map_or((target, None), |(kind, name)| (kind, Some(name)));
        self.0.iter().find(|table| table.header == kind && (name.is_none() || table.get("name") == name))
    }

    fn switches_off(&self, target: &str, needs_no_features: bool) -> Option<&'static str> {
        let Some(table) = self.declaration(target) else {
            let undiscovered = |table: &Table| table.header == "package" && table.get("autotests") == Some("false");
            let is_inline = self.0[0].get("test").is_some();
            return (target.starts_with("test=") && !is_inline && self.0.iter().any(undiscovered))
                .then_some("autotests = false");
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
    let has_runner = |table: &Table| {
        let sets_one =
            |(key, value): &(String, String)| key.ends_with("runner") || value.replace(' ', "").contains("{runner=");
        table
            .pairs
            .iter()
            .any(|pair| sets_one(pair) && [&table.header, &pair.0].iter().any(|it| it.starts_with("target")))
    };
    let path =
        paths.find(|path| Manifest::at(repository, path).0.iter().any(has_runner) && !repository.is_ignored(path))?;
    Some(format!(
        "{path} now sets a `runner` for the locked tests\n\
         help: remove it; if it is wanted, a person accepts it with `cargo forge approve`"
    ))
}

/// Objects to a build script where the locked settings had none: it runs before the tests, and may write anything.
pub fn new_build_script(repository: &mut Repository, settings: &Locks) -> Option<String> {
    let path = join(&settings.record.project, "build.rs");
    let is_sealed = settings.record.parts.iter().any(|part| part.file.ends_with("build.rs"));
    let is_named = Manifest::read(repository, &settings.record.project)
        .0
        .iter()
        .any(|table| table.header == "package" && table.get("build").is_some());
    let acts = |file: Rc<File>| !file.source().is_ok_and(Source::is_inert_build_script);
    // Config can put the script on the side of the implementation, and is read only by the binary.
    let may_be_exempt =
        repository.file(".forge/config.toml").is_some_and(|config| config.text().contains("implementation"));
    (!is_sealed && !is_named && !may_be_exempt && repository.file(&path).is_some_and(acts)).then(|| {
        format!("{path} is new, and runs before the locked tests\nhelp: remove it; if it is wanted, a person accepts it with `cargo forge approve`")
    })
}
