//! The data files and snapshots that tests read.

use super::imports::Imports;
use super::locate::UNKNOWN;
use crate::error::Result;
use crate::paths;
use crate::seal::{Part, PartKind, among};
use crate::tree::{Tree, compile_glob};
use forge_lock::Digest;
use std::collections::HashMap;
use std::sync::Arc;

/// Folders whose Python files are input to tests, and not test code.
const DATA_FOLDERS: &str = "data testdata test_data cases samples resources inputs expected golden snapshots";

type Parts = Arc<Vec<Arc<Part>>>;

/// Seals what `path` stands for: a file, all that is in a folder, or all that a pattern matches.
pub fn at(tree: &Tree, imports: &Imports, path: &str) -> Result<Parts> {
    tree.memo(&format!("python data\0{}\0{path}", imports.project), |tree| {
        let mut parts = Vec::new();
        for file in files_at(tree, imports, path)? {
            parts.extend(seal(tree, imports, &file)?.map(|part| Arc::new(part.free_to_add())));
        }
        Ok(parts)
    })
}

fn files_at(tree: &Tree, imports: &Imports, path: &str) -> Result<Vec<String>> {
    let wildcard = path.find(['\0', '*', '?']);
    let folder = wildcard.map_or(path, |at| paths::parent(&path[..at]));
    if wildcard.is_none() && !tree.is_dir(path) {
        return Ok(if tree.is_file(path) { vec![path.to_owned()] } else { Vec::new() });
    }
    if !tree.is_dir(folder) || !holds_data(tree, imports, folder)? {
        return Ok(Vec::new());
    }
    // An unknown piece may hold slashes, so only what follows the last one narrows the search.
    let pattern = paths::below(folder, path).unwrap_or("");
    let glob = match pattern.rsplit_once(UNKNOWN) {
        Some((_, end)) => format!("**/*{}", end.trim_start_matches('*')),
        None => pattern.to_owned(),
    };
    let glob = if glob.is_empty() || compile_glob(&glob).is_err() { "**/*" } else { &glob };
    Ok(tree.list(folder, glob)?.to_vec())
}

/// Whether a folder is neither the project as a whole nor a part of the implementation or its documents.
fn holds_data(tree: &Tree, imports: &Imports, folder: &str) -> Result<bool> {
    if imports.is_test_side(tree, folder)? {
        return Ok(true);
    }
    let is_code = |dir: &str| {
        among("src lib doc docs build dist", paths::file_name(dir)) || tree.is_file(&paths::join(dir, "__init__.py"))
    };
    let mut own_folders =
        paths::ancestors(folder).take_while(|dir| paths::below(dir, &imports.project).is_none()).peekable();
    Ok(own_folders.peek().is_some() && !own_folders.any(|dir| paths::file_name(dir).starts_with('.') || is_code(dir)))
}

fn seal(tree: &Tree, imports: &Imports, file: &str) -> Result<Option<Part>> {
    let (folder, extension) = (paths::parent(file), paths::extension(file));
    let is_loose_data = folder == imports.project
        && among("json jsonl csv tsv xml bin dat golden expected", extension)
        && !paths::file_name(file).starts_with("package");
    if extension == "pyc" || !(is_loose_data || imports.is_test_side(tree, file)? || holds_data(tree, imports, folder)?)
    {
        return Ok(None);
    }
    if extension != "py" {
        // A snapshot file is sealed entry by entry.
        return if extension == "ambr" { Ok(None) } else { Part::data(tree, file) };
    }
    if !folder.split('/').any(|step| among(DATA_FOLDERS, step)) {
        return Ok(None);
    }
    // Formatters rewrite these along with the code.
    let canonical = tree.text(file).ok().flatten().and_then(|text| super::lower::parse(file, &text).ok());
    Ok(Part::data(tree, file)?.map(|part| Part { digest: canonical.map_or(part.digest, |node| node.digest()), ..part }))
}

/// What a plugin's fixture reads for the test `name` of `file`, by that plugin's convention.
pub fn of_fixture(tree: &Tree, imports: &Imports, file: &str, name: &str, fixture: &str) -> Result<Vec<Arc<Part>>> {
    let (folder, stem) = (paths::parent(file), paths::file_name(file).trim_end_matches(".py"));
    let below = |path: &str| Ok(at(tree, imports, &paths::join(folder, path))?.to_vec());
    match fixture {
        "snapshot" => {
            let name = name.replace("::", ".");
            let entries = snapshot_entries(tree, &paths::join(folder, &format!("__snapshots__/{stem}.ambr")))?;
            let mut parts = entries.get(&name).cloned().unwrap_or_default();
            parts.extend(below(&format!("__snapshots__/{stem}/{name}*"))?);
            parts.extend(below(&format!("snapshots/{stem}/{name}"))?);
            Ok(parts)
        }
        "shared_datadir" | "lazy_shared_datadir" => below("data"),
        "datadir" | "lazy_datadir" | "original_datadir" => below(stem),
        "vcr" | "vcr_cassette" => below(&format!("cassettes/{stem}")),
        _ if fixture.ends_with("_regression") => below(stem),
        _ => Ok(Vec::new()),
    }
}

/// The entries of a syrupy file, by the test that they belong to.
fn snapshot_entries(tree: &Tree, file: &str) -> Result<Arc<HashMap<String, Vec<Arc<Part>>>>> {
    const HEADER: &str = "# name: ";
    tree.memo(file, |tree| {
        let text = tree.text(file)?.unwrap_or_default();
        let starts = text.match_indices(HEADER).map(|(at, _)| at).filter(|at| *at == 0 || text[..*at].ends_with('\n'));
        let bounds: Vec<usize> = starts.chain([text.len()]).collect();
        let mut entries: HashMap<String, Vec<Arc<Part>>> = HashMap::new();
        for range in bounds.windows(2).map(|pair| pair[0]..pair[1]) {
            let entry = text[range.clone()].trim_end();
            let name = entry.lines().next().and_then(|line| line.strip_prefix(HEADER)).unwrap_or("");
            let test = name.split('[').next().unwrap_or(name);
            let test =
                test.rsplit_once('.').filter(|(_, index)| index.parse::<u32>().is_ok()).map_or(test, |(test, _)| test);
            let part = Part::source(PartKind::Data, file, name, Digest::of(entry), &text, range);
            entries.entry(test.to_owned()).or_default().push(Arc::new(part));
        }
        Ok(entries)
    })
}
