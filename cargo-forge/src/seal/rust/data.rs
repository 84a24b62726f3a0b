//! The files that a test reads, as far as its strings and those of its support tell.

use super::file::{Entry, File};
use crate::error::Result;
use crate::paths;
use crate::seal::{Part, PartKind, data_folder};
use crate::tree::Tree;
use std::collections::BTreeSet;
use std::sync::Arc;

const DATA_WORDS: [&str; 11] =
    ["test", "data", "fixture", "golden", "snapshot", "expected", "sample", "corpus", "case", "resource", "vector"];

/// `entries` are the test and its support. `harness_name` is its path in the crate, and `dir` its package's folder.
pub fn parts(tree: &Tree, dir: &str, harness_name: &str, entries: &[Entry]) -> Result<Vec<Arc<Part>>> {
    let mut data = Data { tree, dir, parts: Vec::new(), folders: BTreeSet::new() };
    let strings: BTreeSet<&str> = entries.iter().flat_map(|it| &it.mentions().strings).map(String::as_str).collect();
    let mut lists_folders = false;
    for entry in entries {
        let (mentions, here) = (entry.mentions(), paths::parent(&entry.file.path));
        for (name, path) in &mentions.includes {
            data.included(name, &paths::join(here, path))?;
        }
        for text in &mentions.strings {
            data.named(here, text)?;
        }
        let names = || mentions.paths.iter().flat_map(|(steps, _)| steps).chain(&mentions.members);
        lists_folders |= names().any(|name| matches!(&**name, "read_dir" | "glob" | "WalkDir" | "files"));
        if names().any(|name| name.starts_with("assert_") && name.ends_with("snapshot")) {
            data.snapshots(&paths::join(here, "snapshots"), harness_name, &entry.item().name, &strings)?;
        }
    }
    for folder in std::mem::take(&mut data.folders) {
        let all = data_folder(tree, &folder, "**")?;
        let is_named = |part: &&Arc<Part>| strings.iter().any(|text| names_file(text, &folder, &part.file));
        let named: Vec<&Arc<Part>> = all.iter().filter(is_named).collect();
        let read = if lists_folders || named.is_empty() { all.iter().collect() } else { named };
        data.parts.extend(read.into_iter().cloned());
    }
    Ok(data.parts)
}

struct Data<'a> {
    tree: &'a Tree,
    dir: &'a str,
    parts: Vec<Arc<Part>>,
    folders: BTreeSet<String>,
}

impl Data<'_> {
    fn included(&mut self, by: &str, path: &str) -> Result<()> {
        if path.ends_with('/') || self.tree.is_dir(path) {
            self.folders.extend(self.is_data_folder(path).then(|| path.to_owned()));
        } else if by == "include" && !self.tree.is_ignored(path)? {
            match File::load(self.tree, path) {
                Ok(file) => self.parts.extend(file.map(|file| Arc::new(file.whole_part(PartKind::Support)))),
                // An expression is not a file of items.
                Err(_) => self.file(path)?,
            }
        } else if !self.is_implementation(path) {
            self.file(path)?;
        }
        Ok(())
    }

    /// Takes `text` for a path from the package, from its `tests` folder or from `here`, the folder of the source.
    fn named(&mut self, here: &str, text: &str) -> Result<()> {
        let text = text.strip_prefix("{}").unwrap_or(text).trim_start_matches('/');
        let text = text.strip_prefix('{').and_then(|rest| rest.split_once("}/")).map_or(text, |(_, rest)| rest);
        let (fixed, is_pattern) = match text.find(['{', '*']) {
            Some(open) => (paths::parent(&text[..open]), true),
            None => (text, false),
        };
        let is_plain = fixed.chars().all(|c| c.is_alphanumeric() || "._-/ @+".contains(c));
        let extension = paths::extension(fixed);
        let may_be_file = extension.starts_with(char::is_alphabetic) && !extension.contains(' ');
        if !is_plain || !(may_be_file || (has_data_word(fixed) && !fixed.contains(' '))) {
            return Ok(());
        }
        let bases = BTreeSet::from([self.dir.to_owned(), paths::join(self.dir, "tests"), here.to_owned()]);
        for path in bases.iter().map(|base| paths::join(base, fixed)) {
            if self.tree.is_dir(&path) {
                self.folders.extend(self.is_data_folder(&path).then_some(path));
            } else if !is_pattern && !self.is_implementation(&path) && self.tree.is_file(&path) {
                // The test may write the file, which is then new without anyone having tampered.
                self.parts.extend(Part::data(self.tree, &path)?.map(|part| Arc::new(part.free_to_add())));
            }
        }
        Ok(())
    }

    /// insta names a snapshot `crate__module__name.snap`, after the function unless the call gives a name.
    fn snapshots(&mut self, folder: &str, harness_name: &str, function: &str, strings: &BTreeSet<&str>) -> Result<()> {
        let (module, test) = harness_name.rsplit_once("::").unwrap_or(("", harness_name));
        let (files, module) = (self.tree.list(folder, "*.snap")?, module.replace("::", "__"));
        let is_own = |file: &&String| {
            let (prefix, name) = snapshot_name(file);
            let unnumbered = without_number(name);
            let is_case = prefix.ends_with(&format!("__{test}"));
            let is_given = strings.contains(unnumbered) || strings.contains(name);
            let is_default = |owner: &str| unnumbered == owner || Some(unnumbered) == owner.strip_prefix("test_");
            is_case || is_given || is_default(test) || is_default(function)
        };
        let nearby: Vec<&String> = files.iter().filter(|file| function != test || file.contains(&module)).collect();
        let own: Vec<&String> = nearby.iter().copied().filter(is_own).collect();
        for file in &own {
            self.file(file)?;
        }
        // A name that is computed could be any.
        if own.is_empty() && strings.iter().any(|text| text.contains('{')) {
            for file in nearby {
                self.parts.extend(Part::data(self.tree, file)?.map(|part| Arc::new(part.free_to_add())));
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &str) -> Result<()> {
        self.parts.extend(Part::data(self.tree, path)?.map(Arc::new));
        Ok(())
    }

    fn is_data_folder(&self, path: &str) -> bool {
        let within = paths::relative(self.dir, path);
        has_data_word(&within)
            && within != "tests"
            && !self.tree.is_file(&format!("{path}/mod.rs"))
            && !self.tree.is_file(&format!("{path}/Cargo.toml"))
    }

    /// Source, manifests and documents change with the implementation, unless they are kept as test data.
    fn is_implementation(&self, path: &str) -> bool {
        let within = paths::relative(self.dir, path);
        let is_kept_for_tests = has_data_word(paths::parent(&within)) && paths::parent(&within) != "tests";
        let is_source = matches!(paths::extension(path), "rs" | "md") || paths::file_name(path).starts_with("Cargo.");
        let is_test_document = path.ends_with(".md") && within.starts_with("tests/");
        path.starts_with(".forge/") || (is_source && !is_kept_for_tests && !is_test_document)
    }
}

/// `shop__cart` and `total`, for `shop__cart__total@suffix.snap`.
fn snapshot_name(file: &str) -> (&str, &str) {
    let stem = paths::file_name(file).trim_end_matches(".snap").split('@').next().unwrap_or("");
    stem.rsplit_once("__").unwrap_or_default()
}

/// A test's second snapshot is called `name-2`.
fn without_number(name: &str) -> &str {
    match name.rsplit_once('-') {
        Some((unnumbered, number)) if number.parse::<u32>().is_ok() => unnumbered,
        _ => name,
    }
}

fn has_data_word(path: &str) -> bool {
    path.split(['/', '_', '-']).any(|step| DATA_WORDS.iter().any(|word| step.starts_with(word)))
}

/// Whether a string picks `file` out of `folder`: by a step of its path, with or without extensions, or as a pattern.
fn names_file(text: &str, folder: &str, file: &str) -> bool {
    let within = paths::below(folder, file).unwrap_or(file);
    let last = paths::file_name(text);
    match last.split_once('{') {
        Some((prefix, _)) => !prefix.is_empty() && within.split('/').any(|step| step.starts_with(prefix)),
        None => {
            let stem = last.split('.').next().unwrap_or(last);
            let is_step =
                |step: &str| step.strip_prefix(stem).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
            !stem.is_empty() && within.split('/').any(is_step)
        }
    }
}
