//! What `init` does to manifests, and what cargo makes of it.

use super::{MANIFEST, package};
use crate::support::{Sandbox, repository, trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[];
        removing_gives_back_the_manifests,
        the_oldest_edition_with_declared_tests_is_guarded,
        the_published_crate_and_its_users_see_nothing,
        fixtures_and_vendored_crates_are_left_alone,
        a_lone_library_with_its_unit_tests_off_is_wired_up,
        this_workspace_can_be_wired_up,
    ]
}

fn removing_gives_back_the_manifests() {
    let member = "[package] # ours\r\nname='a'\r\nautotests = false\r\nexclude = [\r\n  'big',\r\n]\r\n\r\n[lib]\r\n";
    let files = [("Cargo.toml", "[workspace]\nmembers = [ \"a\" ]\n"), ("a/Cargo.toml", member), ("a/src/lib.rs", "")];
    let sandbox = package(&files);
    let wired = sandbox.read("a/Cargo.toml");
    assert!(
        wired.contains("\r\n  \"/tests/forge_guard.rs\",\r\n") && wired.contains("name = \"forge_guard\"\r\n"),
        "{wired}"
    );
    let metadata = sandbox.sh("cargo metadata --no-deps --format-version 1").exits(0).json();
    assert_eq!(metadata["workspace_members"].as_array().unwrap().len(), 1);
    sandbox.forge("init").exits(0).never_says("Wrote");
    sandbox.forge("init --remove").exits(0);
    files.iter().for_each(|(path, text)| assert_eq!(sandbox.read(path), *text));
    assert!(!sandbox.root.join("a/tests").exists());
}

fn a_lone_library_with_its_unit_tests_off_is_wired_up() {
    let manifest = "[package]\nname = \"lone\"\nedition = \"2021\"\nautotests = false\n[lib]\ntest = false\n";
    let sandbox = Sandbox::with_files(&[("Cargo.toml", manifest), ("src/lib.rs", "")]);
    sandbox.forge("init").exits(0).says("1 project");
    sandbox.write("app/Cargo.toml", MANIFEST);
    sandbox.write("app/src/lib.rs", "#[test]\nfn runs() {}\n");
    sandbox.forge("init").exits(0).says("2 projects");
    sandbox.forge("init --remove").exits(0);
    sandbox.forge("init").exits(0).says("1 project");
    assert_eq!(sandbox.read("Cargo.toml"), manifest);
}

fn the_oldest_edition_with_declared_tests_is_guarded() {
    let library = "#[cfg(test)] extern crate forge_runtime;\npub fn one() -> u8 { 1 }\n\
                   #[cfg(test)] mod tests { use forge_runtime::adversarial; use one;\n\
                   #[adversarial] fn is_one() -> Result<(), ()> { assert_eq!(one(), 1); Ok(()) } }";
    let sandbox = package(&[
        (
            "Cargo.toml",
            "[package]\nname = \"old\"\nversion = \"0.1.0\"\n[[test]]\nname = \"all\"\npath = \"checks/all.rs\"\n",
        ),
        ("src/lib.rs", library),
        ("checks/all.rs", "#[macro_use] extern crate old;\nconst ONE: u8 = 1;\nmod unit;"),
        ("checks/unit.rs", "use old::one;\n#[test] fn agrees() { assert_eq!(one(), ::ONE); }"),
    ]);
    sandbox.warm_cargo();
    sandbox.forge("lock --all").exits(0).says("const ONE");
    sandbox.forge("verify").exits(0).says("2 passed");
    sandbox.replace("checks/all.rs", "mod unit;", "");
    sandbox.sh("cargo test --no-run").fails().says("needs `mod unit`");
}

fn the_published_crate_and_its_users_see_nothing() {
    let user = "[package]\nname = \"user\"\nedition = \"2021\"\n[dependencies]\nshop = { path = \"../project\" }\n";
    let sandbox = Sandbox::with_files(&[
        ("Cargo.toml", MANIFEST),
        ("src/lib.rs", "#[test] fn passes() {}"),
        ("../user/Cargo.toml", user),
        ("../user/src/lib.rs", ""),
    ]);
    sandbox.commit("before");
    let list = || sandbox.sh("cargo package --list --allow-dirty").exits(0).stdout;
    let before = list();
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    sandbox.commit("locked");
    assert_eq!(list(), before);
    sandbox.sh("cargo package --allow-dirty").exits(0).never_says("forge-lock");
    sandbox.sh("cd ../user && cargo check").exits(0).never_says("forge-lock");
    sandbox.sh("cargo fmt --all && git diff --exit-code .forge").exits(0);
}

fn fixtures_and_vendored_crates_are_left_alone() {
    let mut files = vec![("src/lib.rs", ""), ("vendor/dep/.cargo-checksum.json", "{}")];
    files.extend([
        ("vendor/dep/Cargo.toml", MANIFEST),
        ("vendor/dep/src/lib.rs", ""),
        ("tests/broken/Cargo.toml", "["),
    ]);
    let sandbox = package(&files);
    assert_eq!(sandbox.read("vendor/dep/Cargo.toml"), MANIFEST);
}

/// Its members have the names of the vendored crates.
fn this_workspace_can_be_wired_up() {
    let sandbox = Sandbox::new();
    let members = "Cargo.toml Cargo.lock cargo-forge/Cargo.toml cargo-forge/src/*.rs cargo-forge/tests/suite/main.rs \
                   cargo-forge/benches forge-lock forge-macros forge-runtime forge-search";
    sandbox.sh(&format!("(cd '{}' && tar cf - {members}) | tar xf -", repository().display())).exits(0);
    sandbox.forge("init").exits(0);
    sandbox.sh("cargo tree --edges dev,normal --depth 1 --package cargo-forge-harden").exits(0).says("+vendored");
}
