//! Runs the project's own compiler on generated crates, which live outside the project.

use super::features::Features;
use super::package::Package;
use crate::error::{Context, Error, Result};
use crate::files::{self, Edit};
use crate::harden::lane::Brief;
use crate::process::{self, Finished, Limits};
use crate::stack::Confinement;
use crate::{bundle, paths};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};
use toml_edit::{Array, DocumentMut, Item, value};

/// The oldest minor version of Rust that compiles the engine.
const OLDEST_RUST: u32 = 88;
const BUILD_TIME: Duration = Duration::from_secs(3600);

const COVERAGE: &[&str] = &[
    "-Cpasses=sancov-module",
    // Merged code has no line of its own to put in a backtrace.
    "-Cllvm-args=-enable-tail-merge=false",
    "-Cllvm-args=-sanitizer-coverage-level=3",
    "-Cllvm-args=-sanitizer-coverage-trace-pc-guard",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
];

/// Both kinds keep the checks that a test build has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Build {
    /// Optimised, with coverage counters and line tables.
    Search,
    /// As `cargo test` builds.
    Tests,
}

pub struct Toolchain<'a> {
    pub brief: &'a Brief<'a>,
    version: String,
    host: String,
    /// The libraries to attack, separated by commas.
    libraries: String,
}

/// A command in the project's folder, where its toolchain file and Cargo settings apply.
pub fn command(brief: &Brief<'_>, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(brief.workspace.join(brief.project)).env("CARGO_TERM_COLOR", "never");
    command
}

pub fn run(brief: &Brief<'_>, command: Command) -> Result<Finished> {
    process::run(&mut brief.confinement.wrap(command, &[brief.cache_dir]), &Limits::time(BUILD_TIME))
}

/// `attempt` completes "cannot …".
pub fn succeed(brief: &Brief<'_>, command: Command, attempt: &str) -> Result<Finished> {
    let finished = run(brief, command)?;
    if finished.succeeded() { Ok(finished) } else { Err(failure(attempt, &finished.stderr)) }
}

pub fn failure(attempt: &str, log: &str) -> Error {
    let from_first_error = log.lines().skip_while(|line| !line.starts_with("error"));
    let lines: Vec<&str> = from_first_error.take(25).collect();
    let cause = if lines.is_empty() { log.trim().to_owned() } else { lines.join("\n") };
    Error::new(format!("cannot {attempt}:\n{cause}")).remedy("check that `cargo build` and `cargo doc` work; if they need features, name those in `runner.cargo.args` in the config")
}

impl<'a> Toolchain<'a> {
    pub fn new(brief: &'a Brief<'a>, packages: &[Package]) -> Result<Self> {
        fs::create_dir_all(brief.cache_dir).cannot(|| format!("create {}", brief.cache_dir.display()))?;
        let mut rustc = command(brief, "rustc");
        rustc.arg("-vV");
        let version = succeed(brief, rustc, "ask rustc for its version")?.stdout;
        let field = |name: &str| version.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        let (host, release) = (field("host: ").to_owned(), field("release: "));
        if release.split('.').nth(1).and_then(|minor| minor.parse().ok()).is_some_and(|minor: u32| minor < OLDEST_RUST)
        {
            let message = format!("the built-in Breaker needs Rust 1.{OLDEST_RUST}, and this project uses {release}");
            return Err(Error::new(message).remedy("run `cargo +stable forge harden`"));
        }
        let libraries = Vec::from_iter(packages.iter().map(|package| &*package.library)).join(",");
        Ok(Self { brief, version, host, libraries })
    }

    /// The compiled search engine. It has no coverage counters.
    pub fn engine(&self) -> Result<PathBuf> {
        let dir = self.brief.cache_dir.join("breaker/engine");
        let built = dir.join("libengine.rlib");
        let mut changed = false;
        for (path, text) in bundle::folder("breaker").into_iter().chain([("version".into(), self.version.clone())]) {
            changed |= Edit::write(paths::join("breaker/engine", &path), text).apply(self.brief.cache_dir)?;
        }
        if changed {
            let _ = fs::remove_file(&built);
        }
        if built.is_file() {
            return Ok(built);
        }
        let mut rustc = command(self.brief, "rustc");
        rustc.args(["--edition=2024", "--crate-type=rlib", "--crate-name=engine", "--cap-lints=allow"]);
        rustc.args(["-Copt-level=1", "-Cdebug-assertions=off", "-Cembed-bitcode=no", "-Ccodegen-units=4"]);
        // It makes the thread-local variable that every edge reads cheaper.
        rustc.args(self.host.contains("linux-gnu").then_some("-Crelocation-model=pie"));
        rustc.arg(dir.join("lib.rs")).arg("--out-dir").arg(&dir);
        succeed(self.brief, rustc, "compile the search engine")?;
        Ok(built)
    }

    /// The folder of the generated crate.
    pub fn folder(&self, package: &Package, build: Build) -> PathBuf {
        self.brief.cache_dir.join("breaker").join(build.name()).join(&package.name)
    }

    pub fn docs_dir(&self) -> PathBuf {
        self.target_dir().join(&self.host).join("doc")
    }

    /// One for both kinds of build, which share their build scripts and macros.
    fn target_dir(&self) -> PathBuf {
        self.brief.cache_dir.join("breaker/target")
    }

    /// Writes the manifest of a crate that depends on `package`, with the versions and patches that it has.
    pub fn prepare(&self, package: &Package, features: &Features, build: Build) -> Result<()> {
        let mut manifest: DocumentMut =
            bundle::file("breaker/harness.toml").parse().cannot(|| "read a template".into())?;
        manifest["package"]["edition"] = value(if build == Build::Search { "2021" } else { &package.edition });
        for dependency in package.dependencies.iter().filter(|dependency| dependency.name != package.name) {
            let entry = &mut manifest["dependencies"][&dependency.name];
            entry["default-features"] = value(false);
            match &dependency.path {
                Some(path) => entry["path"] = value(path.as_str()),
                None => entry["version"] = value(dependency.req.to_string()),
            }
        }
        let own = &mut manifest["dependencies"][&package.name];
        own["path"] = value(&*package.folder.to_string_lossy());
        own["default-features"] = value(!features.without_defaults);
        own["features"] = value(Array::from_iter(&features.named));
        if build == Build::Tests {
            manifest["profile"]["dev"]["opt-level"] = value(0);
            manifest["profile"]["dev"]["debug"] = value(false);
        }
        if let Some(patches) = patches(&package.workspace_root) {
            manifest["patch"] = patches;
        }
        let folder = self.folder(package, build);
        if let Ok(lock) = fs::read(package.workspace_root.join("Cargo.lock")) {
            files::write(&folder.join("Cargo.lock"), &lock)?;
        }
        if !folder.join("src/main.rs").exists() {
            files::write(&folder.join("src/main.rs"), b"fn main() {}\n")?;
        }
        self.write(package, build, "Cargo.toml", manifest.to_string())
    }

    /// Writes a file of the generated crate. One that stays the same keeps its time, and is not built again.
    pub fn write(&self, package: &Package, build: Build, path: &str, text: String) -> Result<()> {
        Edit::write(path, text).apply(&self.folder(package, build)).map(drop)
    }

    /// Downloads what the generated crate needs and this machine lacks, which no command in the sandbox can do.
    pub fn fetch(&self, package: &Package) -> Result<()> {
        let fetch = || {
            let mut cargo = command(self.brief, "cargo");
            cargo.args(["fetch", "--target", &self.host, "--manifest-path"]);
            cargo.arg(self.folder(package, Build::Search).join("Cargo.toml"));
            cargo
        };
        let mut offline = fetch();
        offline.arg("--offline");
        if self.brief.confinement.sandbox.is_none() || run(self.brief, offline)?.succeeded() {
            return Ok(());
        }
        // It runs no code of any crate.
        let online = Confinement { sandbox: None, ..self.brief.confinement.clone() };
        let finished = process::run(&mut online.wrap(fetch(), &[]), &Limits::time(BUILD_TIME))?;
        let attempt = format!("download the dependencies of {}", package.name);
        let error = || failure(&attempt, &finished.stderr).remedy("check that `cargo fetch` works");
        finished.succeeded().then_some(()).ok_or_else(error)
    }

    pub fn cargo(&self, subcommand: &str, package: &Package, build: Build) -> Command {
        let mut cargo = command(self.brief, "cargo");
        cargo.arg(subcommand).arg("--manifest-path").arg(self.folder(package, build).join("Cargo.toml"));
        // With a target named, build scripts and macros are spared the flags.
        cargo.args(["--target", &self.host]).arg("--target-dir").arg(self.target_dir());
        cargo.args(self.brief.confinement.sandbox.as_ref().map(|_| "--offline"));
        let own = env::var("RUSTFLAGS").unwrap_or_default();
        let mut flags: Vec<&str> = own.split_whitespace().chain(["--cap-lints=allow"]).collect();
        flags.extend(COVERAGE.iter().filter(|_| build == Build::Search));
        // Unlocks rustdoc's JSON for these crates alone. Every command has it, or build scripts would run again.
        cargo.env("RUSTC_BOOTSTRAP", &self.libraries);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).env("CARGO_INCREMENTAL", "0");
        cargo
    }
}

impl Build {
    fn name(self) -> &'static str {
        if self == Self::Search { "search" } else { "tests" }
    }
}

/// The workspace's `[patch]` tables, with paths that hold from anywhere.
fn patches(root: &Path) -> Option<Item> {
    let mut manifest: DocumentMut = fs::read_to_string(root.join("Cargo.toml")).ok()?.parse().ok()?;
    let mut patches = manifest.remove("patch")?;
    for (_, source) in patches.as_table_like_mut()?.iter_mut() {
        for (_, patch) in source.as_table_like_mut()?.iter_mut() {
            if let Some(path) = patch.get("path").and_then(Item::as_str).map(|path| root.join(path)) {
                patch["path"] = value(&*path.to_string_lossy());
            }
        }
    }
    Some(patches)
}
