//! Embeds the files of `bundle/` that `bundle.txt` lists in the binary, so that `init` works offline.
//!
//! `bundle/` links to files elsewhere in the workspace, because `cargo package` follows links but refuses `../` paths.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const LIST: &str = "bundle.txt";

fn main() -> io::Result<()> {
    let folder = |name: &str| env::var_os(name).map(PathBuf::from).ok_or_else(|| io::Error::other(name.to_owned()));
    let package = folder("CARGO_MANIFEST_DIR")?;
    println!("cargo::rerun-if-changed={LIST}");
    let mut files = BTreeMap::new();
    for entry in fs::read_to_string(package.join(LIST))?.lines().filter(|line| !line.starts_with('#')) {
        let found = matching(&package.join("bundle"), entry).unwrap_or_default();
        if found.is_empty() {
            return Err(io::Error::other(format!("{LIST} lists {entry}, which matches no file")));
        }
        files.extend(found);
    }
    let rows: String = files.iter().map(|(name, path)| format!("({name:?}, include_str!({path:?})),\n")).collect();
    fs::write(folder("OUT_DIR")?.join("bundle.rs"), format!("&[\n{rows}]"))
}

/// The name in the bundle and the path on disk of each file that one line of the list stands for.
fn matching(bundle: &Path, entry: &str) -> io::Result<Vec<(String, PathBuf)>> {
    let (folder, pattern) = entry.rsplit_once('/').unwrap_or(("", entry));
    let dir = folder.split('/').fold(bundle.to_owned(), |dir, step| follow_link(&dir.join(step)));
    println!("cargo::rerun-if-changed={}", dir.display());
    let matches = |name: &String| match pattern.strip_prefix('*') {
        Some(extension) => name.ends_with(extension) && !name.starts_with('.'),
        None => name == pattern,
    };
    let names = fs::read_dir(&dir)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).filter(matches);
    Ok(names.map(|name| (format!("{folder}/{name}"), follow_link(&dir.join(&name)))).collect())
}

/// A checkout without symlinks, as on Windows, holds each link as a small file that names its target.
fn follow_link(path: &Path) -> PathBuf {
    match fs::read_to_string(path) {
        Ok(target) if target.starts_with("../") && !target.contains('\n') => path.with_file_name(target),
        _ => path.to_owned(),
    }
}
