//! The build script. Files of the lock store are added and removed, never edited, so no test can name the ones that it
//! depends on. This crate is rebuilt when their folders change, and every test with it.
//!
//! It is also all that is left to object when the guard goes together with the last `#[adversarial]` test.

use std::fs;
use std::path::{Path, PathBuf};

/// This crate is vendored as `.forge/adapters/cargo/forge-runtime`.
const ROOT: &str = "../../../..";

fn main() {
    watch(Path::new("src/watch_store.rs"));
    let forge = Path::new(ROOT).join(".forge");
    if !forge.join("adapters/cargo").is_dir() {
        return;
    }
    for folder in ["locks", "decisions"].map(|name| forge.join(name)) {
        // Watching a path that does not exist would rebuild every time.
        watch(if folder.is_dir() { &folder } else { &forge });
    }
    for package in locked_packages(&forge.join("locks")) {
        let [manifest, guard] =
            ["Cargo.toml", "tests/forge_guard.rs"].map(|file| Path::new(ROOT).join(&package).join(file));
        let text = fs::read_to_string(&manifest).unwrap_or_default().replace(' ', "").replace('\'', "\"");
        if !text.contains("forge-runtime") {
            continue;
        }
        watch(&manifest);
        watch(&guard);
        let is_undiscovered = text.contains("\nautotests=false") && !text.contains("name=\"forge_guard\"");
        if is_undiscovered || !guard.is_file() {
            let guard = package.join("tests/forge_guard.rs");
            println!("cargo::error=the guard of the locked tests, {}, is gone or is not built", guard.display());
            println!("cargo::error=`cargo forge check` shows what else changed, and `cargo forge init` puts it back");
        }
    }
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

/// The folder of each package whose settings are locked.
fn locked_packages(locks: &Path) -> Vec<PathBuf> {
    let records = fs::read_dir(locks).into_iter().flatten().flatten();
    let settings = records.filter(|record| record.file_name().to_string_lossy().contains("cargo-settings."));
    let folder = |text: String| text.lines().find_map(|line| Some(line.strip_prefix("project")?.trim().into()));
    settings.filter_map(|record| folder(fs::read_to_string(record.path()).ok()?)).collect()
}
