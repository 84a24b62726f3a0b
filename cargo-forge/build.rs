//! Embeds `bundle/` in the binary, so that `init` works offline.
//!
//! `bundle/` links to files elsewhere in the workspace, because `cargo package` follows links but refuses `../` paths.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = |name: &str| env::var_os(name).map(PathBuf::from).ok_or_else(|| io::Error::other(name.to_owned()));
    let mut table = String::from("&[\n");
    embed(&folder("CARGO_MANIFEST_DIR")?.join("bundle"), "", &mut table)?;
    fs::write(folder("OUT_DIR")?.join("bundle.rs"), table + "]")
}

fn embed(path: &Path, name: &str, table: &mut String) -> io::Result<()> {
    let path = follow_link(path);
    println!("cargo::rerun-if-changed={}", path.display());
    if path.is_file() {
        return writeln!(table, "({name:?}, include_str!({path:?})),").map_err(io::Error::other);
    }
    let mut children = fs::read_dir(&path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    for child in children.iter().filter_map(|child| child.to_str()) {
        if !(child.ends_with("_cache") || ["__pycache__", "node_modules"].contains(&child)) {
            embed(&path.join(child), format!("{name}/{child}").trim_start_matches('/'), table)?;
        }
    }
    Ok(())
}

/// A checkout without symlinks, as on Windows, holds each link as a small file that names its target.
fn follow_link(path: &Path) -> PathBuf {
    match fs::read_to_string(path) {
        Ok(target) if target.starts_with("../") && !target.contains('\n') => path.with_file_name(target),
        _ => path.to_owned(),
    }
}
