//! Finds the settings file that pytest would use, and reads from it how tests are found.

use super::options::{self, Argument};
use super::wiring;
use crate::error::Result;
use crate::paths;
use crate::seal::python::{Discovery, Patterns, Python};
use crate::seal::toml;
use crate::tree::Tree;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;

/// In the order in which pytest tries them.
pub const CONFIG_FILES: &str = "pytest.toml .pytest.toml pytest.ini .pytest.ini pyproject.toml tox.ini setup.cfg";
pub const TEST_FILES: &str = "test_*.py *_test.py";
pub const SKIPPED_FOLDERS: &str = "*.egg .* _darcs build CVS dist node_modules venv {arch}";

/// Values by key: text, or a list.
#[derive(Default)]
pub struct Table(pub BTreeMap<String, Value>);

impl Table {
    /// A value as pytest's `args` type reads it.
    pub fn words(&self, key: &str) -> Option<Vec<String>> {
        let split = |text: &str| {
            // pytest's splitter knows no comments.
            let words = shlex::split(&text.replace('#', "\0")).unwrap_or_else(|| vec![text.to_owned()]);
            words.iter().map(|word| word.replace('\0', "#")).collect()
        };
        self.0.get(key).map(|value| list(value, split))
    }

    /// A value as pytest's `linelist` type reads it.
    pub fn lines(&self, key: &str) -> Vec<String> {
        let split =
            |text: &str| text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect();
        self.0.get(key).map(|value| list(value, split)).unwrap_or_default()
    }
}

fn list(value: &Value, split: impl Fn(&str) -> Vec<String>) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    value.as_array().map_or_else(|| split(&text(value)), |items| items.iter().map(text).collect())
}

pub struct Settings {
    /// The file that wins; empty if there is none.
    pub file: String,
    /// With the overrides in `addopts` applied.
    pub table: Table,
    pub arguments: Vec<Argument>,
    pub python: Python,
}

impl Settings {
    pub fn load(tree: &Tree, project: &str) -> Result<Arc<Self>> {
        tree.memo(project, |tree| {
            let found = paths::ancestors(project).find_map(|dir| read(tree, dir).transpose()).transpose()?;
            let (file, mut table) = found.unwrap_or_default();
            let is_path = |word: &str| {
                let path = paths::join(project, word);
                word.contains("::") || tree.is_dir(&path) || tree.is_file(&path)
            };
            let mut arguments = options::parse(table.words("addopts").unwrap_or_default(), is_path);
            table.0.remove("addopts");
            arguments.retain(|argument| match (&*argument.name, argument.value.split_once('=')) {
                ("-o" | "--override-ini", Some((key, value))) => {
                    table.0.insert(key.to_owned(), value.into());
                    false
                }
                _ => true,
            });
            let mut settings = Self { file, table, arguments, python: Python::default() };
            settings.python = Python { loaders: wiring::loader_digests(project)?, ..settings.language(tree, project) };
            Ok(settings)
        })
    }

    pub fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.arguments.iter().filter(move |argument| argument.name == option).map(|argument| &*argument.value)
    }

    fn language(&self, tree: &Tree, project: &str) -> Python {
        let home = if self.file.is_empty() { project } else { paths::parent(&self.file) };
        let words = |key: &str| self.table.words(key).unwrap_or_default();
        let patterns = |key: &str, default: &str| match self.table.words(key) {
            Some(words) => Patterns::new(words),
            None => Patterns::new(default.split(' ')),
        };
        let from_project = |path: &str| paths::join(project, path.split("::").next().unwrap_or(path));
        let mut starts: Vec<String> = self.values("").map(from_project).collect();
        if starts.is_empty() && home == project {
            starts.extend(words("testpaths").iter().map(|path| from_project(path)));
        }
        starts.retain(|path| path.contains(['*', '?', '[']) || tree.is_dir(path) || tree.is_file(path));
        if starts.is_empty() {
            starts.push(project.to_owned());
        }
        let by_name = |option: &str| self.values(option).last().map(|value| format!("{option} '{value}'"));
        Python {
            project: project.to_owned(),
            discovery: Discovery {
                starts: Patterns::new(starts),
                files: patterns("python_files", TEST_FILES),
                skipped_folders: patterns("norecursedirs", SKIPPED_FOLDERS),
                ignored: Patterns::new(self.values("--ignore").chain(self.values("--ignore-glob")).map(from_project)),
            },
            is_unittest: false,
            classes: patterns("python_classes", "Test"),
            functions: patterns("python_functions", "test"),
            search_path: words("pythonpath").iter().map(|dir| paths::join(home, dir)).collect(),
            plugins: self.values("-p").filter(|name| !name.starts_with("no:")).map(str::to_owned).collect(),
            fixtures: words("usefixtures"),
            mark_filter: self.values("-m").last().filter(|filter| !filter.is_empty()).map(str::to_owned),
            name_filter: by_name("-k").or_else(|| by_name("--deselect")),
            loaders: Vec::new(),
        }
    }
}

/// The first file in `dir` that holds pytest settings.
pub fn read(tree: &Tree, dir: &str) -> Result<Option<(String, Table)>> {
    for name in CONFIG_FILES.split(' ') {
        let file = paths::join(dir, name);
        let Some(text) = tree.text(&file)? else { continue };
        let table = |value: &Value| Some(Table(value.as_object()?.clone().into_iter().collect()));
        let found = match name.trim_start_matches('.') {
            "pytest.toml" => Some(table(&toml::parse_sorted(&file, &text)?["pytest"]).unwrap_or_default()),
            "pytest.ini" => Some(ini_section(&text, "pytest").unwrap_or_default()),
            "tox.ini" => ini_section(&text, "pytest"),
            "setup.cfg" => ini_section(&text, "tool:pytest"),
            _ => table(&toml::parse_sorted(&file, &text)?["tool"]["pytest"]).filter(|own| !own.0.is_empty()).map(
                |mut own| {
                    let older = own.0.remove("ini_options").and_then(|options| table(&options));
                    own.0.extend(older.unwrap_or_default().0);
                    own
                },
            ),
        };
        if let Some(table) = found {
            return Ok(Some((file, table)));
        }
    }
    Ok(None)
}

/// One section, as the iniconfig library reads it.
pub fn ini_section(text: &str, wanted: &str) -> Option<Table> {
    let (mut section, mut is_inside, mut key) = (None::<BTreeMap<String, String>>, false, String::new());
    // Python's `splitlines` knows more line breaks than LF.
    for line in text.split(['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}']) {
        let header = line.split(['#', ';']).next().unwrap_or("").trim_end();
        if line.trim().is_empty() || line.trim_start().starts_with(['#', ';']) {
        } else if let Some(name) = header.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            is_inside = name == wanted;
            if is_inside {
                section.get_or_insert_default();
            }
        } else if let Some(values) = section.as_mut().filter(|_| is_inside) {
            let starts_key = !line.starts_with(char::is_whitespace) && !line.starts_with('[');
            match line.split_once(['=', ':']).filter(|_| starts_key) {
                Some((name, value)) => {
                    key = name.trim().to_owned();
                    values.insert(key.clone(), value.trim().to_owned());
                }
                None => *values.entry(key.clone()).or_default() += &format!("\n{}", line.trim()),
            }
        }
    }
    Some(Table(section?.into_iter().map(|(key, value)| (key, value.into())).collect()))
}
