//! The build script. Files of the lock store are added and removed, never edited, so no test can name the ones that it
//! depends on. This crate is rebuilt when their folders change, and every test with it.
//!
//! It is also all that is left to object when the guard goes together with the last `#[adversarial]` test.

use std::fs;
use std::path::Path;

/// This crate is vendored as `.forge/adapters/cargo/forge-runtime`.
const ROOT: &str = "../../../..";

fn main() {
    watch("src/watch_store.rs");
    if !exists(".forge/adapters/cargo") {
        return;
    }
    for folder in [".forge/locks", ".forge/decisions"] {
        // Watching a path that does not exist would rebuild every time.
        watch(&at(if exists(folder) { folder } else { ".forge" }));
    }
    let Ok(mut records) = fs::read_dir(at(".forge/locks")) else { return };
    while let Some(Ok(record)) = records.next() {
        let name = record.file_name();
        let Some(name) = name.to_str().filter(|name| name.contains("cargo-settings.")) else { continue };
        if let Some((_, rest)) = read(&format!(".forge/locks/{name}")).split_once("\nproject") {
            let package = rest.split_once("\n").map_or("", |(line, _)| line.trim_ascii());
            demand_guard(&format!("{package}{}", if package.is_empty() { "" } else { "/" }));
        }
    }
}

fn demand_guard(folder: &str) {
    let (manifest, guard) = (format!("{folder}Cargo.toml"), format!("{folder}tests/forge_guard.rs"));
    let text = read(&manifest);
    if text.contains("forge-runtime") {
        watch(&at(&manifest));
        watch(&at(&guard));
        let is_declared = text.contains("\"forge_guard\"") || text.contains("'forge_guard'");
        if !exists(&guard) || (text.contains("\nautotests = false") && !is_declared) {
            println!("cargo::error=the guard of the locked tests, {guard}, is gone or is not built");
            println!("cargo::error=`cargo forge check` shows what else changed, and `cargo forge init` puts it back");
        }
    }
}

fn at(path: &str) -> String {
    format!("{ROOT}/{path}")
}

fn exists(path: &str) -> bool {
    Path::new(&at(path)).exists()
}

fn read(path: &str) -> String {
    fs::read_to_string(at(path)).unwrap_or_default()
}

fn watch(path: &str) {
    println!("cargo::rerun-if-changed={path}");
}
