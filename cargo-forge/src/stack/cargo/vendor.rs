//! The copy of the library crates in a user's repository.

use crate::bundle;
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::seal::{Part, adapter_part, toml};
use crate::tree::Tree;
use forge_lock::rust::{Source, VENDOR_DIR};
use forge_lock::{Digest, Hasher};

/// The runtime's key in a manifest, its name in code, and its package.
pub const RUNTIME_KEY: &str = "forge-runtime";
pub const RUNTIME_CRATE: &str = "forge_runtime";
pub const RUNTIME_PACKAGE: &str = "forge-lock-runtime";

const SEALED_FILES: &str = "*/{Cargo.toml,build.rs,src/**/*.rs}";

pub fn runtime_dir() -> String {
    format!("{VENDOR_DIR}/{RUNTIME_KEY}")
}

fn shipped() -> Vec<(String, String)> {
    // Cargo.lock cannot hold two local packages of one name and version, as it would have to in this project.
    let version = concat!("\nversion = \"", env!("CARGO_PKG_VERSION"));
    let vendored = |(name, text): (String, String)| match name.strip_suffix(".in") {
        Some(manifest) => (manifest.to_owned(), text.replacen(version, &format!("{version}+vendored"), 1)),
        None => (name, text),
    };
    bundle::folder("crates").into_iter().map(vendored).collect()
}

pub fn edits(tree: &Tree) -> Result<Vec<Edit>> {
    let mut files = shipped();
    files.push(("rustfmt.toml".to_owned(), "disable_all_formatting = true\n".to_owned()));
    let mut edits: Vec<Edit> =
        files.into_iter().map(|(name, text)| Edit::write(format!("{VENDOR_DIR}/{name}"), text)).collect();
    let present = tree.list(VENDOR_DIR, SEALED_FILES)?;
    let left_over: Vec<Edit> =
        present.iter().filter(|file| edits.iter().all(|edit| edit.path != **file)).map(Edit::remove).collect();
    edits.extend(left_over);
    Ok(edits)
}

pub fn part(tree: &Tree) -> Result<Part> {
    Ok(Part::clone(
        &*tree.memo(VENDOR_DIR, |tree| adapter_part(tree, token_digest, VENDOR_DIR, SEALED_FILES, &shipped()))?,
    ))
}

/// No formatter touches these files, so their tokens serve as a digest, at a fraction of the cost of parsing.
fn token_digest(file: &str, text: &str) -> Result<Digest> {
    if file.ends_with(".toml") {
        return Ok(Digest::of(toml::parse_sorted(file, text)?.to_string()));
    }
    let source = Source::parse(text.into()).map_err(|error| Error::syntax(file, error.line, error.detail))?;
    Ok((0..source.tokens.len()).fold(&mut Hasher::new(), |hasher, at| hasher.field(source.at(at))).finish())
}
