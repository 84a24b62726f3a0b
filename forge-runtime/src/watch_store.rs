//! The build script. Files of the lock store are added and removed, never edited, so no test can name the ones that it
//! depends on. This crate is rebuilt when their folders change, and every test with it.

use std::path::Path;

fn main() {
    // This crate is vendored as `.forge/adapters/cargo/forge-runtime`.
    let is_vendored = Path::new("../../../../.forge/adapters/cargo").is_dir();
    println!("cargo:rerun-if-changed=src/watch_store.rs");
    for folder in ["../../../locks", "../../../decisions"] {
        if is_vendored {
            // Watching a path that does not exist would rebuild every time.
            println!("cargo:rerun-if-changed={}", if Path::new(folder).is_dir() { folder } else { "../../.." });
        }
    }
}
