//! A published crate in a scratch folder, ready for the built-in Breaker.

use crate::Outcome;
use cargo_forge::internals::error::Error;
use cargo_forge::internals::harden::lane::Brief;
use cargo_forge::internals::tree::{self, Tree};
use cargo_metadata::MetadataCommand;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

const SEARCH_TIME: Duration = Duration::from_secs(6);

pub struct Checkout {
    pub version: String,
    root: PathBuf,
    cache_dir: PathBuf,
}

impl Checkout {
    /// Cargo downloads it. With no `version`, it is the newest.
    pub fn new(scratch: &Path, package: &str, version: Option<&str>) -> Outcome<Self> {
        let (user, root) = (scratch.join("user"), scratch.join("crates").join(package));
        let requirement = version.map_or("*".into(), |version| format!("={version}"));
        let manifest = "[package]\nname = \"user\"\nedition = \"2021\"\n[workspace]\n[dependencies]\n";
        fs::create_dir_all(user.join("src"))?;
        fs::write(user.join("src/lib.rs"), "")?;
        fs::write(user.join("Cargo.toml"), format!("{manifest}{package} = \"{requirement}\"\n"))?;
        let packages = MetadataCommand::new().current_dir(&user).exec()?.packages;
        let found = packages.iter().find(|found| *found.name == package).ok_or("cargo did not list the package")?;
        let source = found.manifest_path.parent().ok_or("its manifest is in no folder")?.as_std_path();
        for file in tree::project_files(source) {
            if file != "Cargo.lock" && !file.starts_with("rust-toolchain") {
                fs::create_dir_all(root.join(&file).with_file_name(""))?;
                fs::copy(source.join(&file), root.join(&file))?;
            }
        }
        Ok(Self { version: found.version.to_string(), root, cache_dir: scratch.join("cache") })
    }

    pub fn with_brief<T>(&self, task: impl FnOnce(&Brief<'_>) -> T) -> T {
        let lacks = |what: &str| Error::new(format!("the benchmark has no {what}"));
        task(&Brief {
            workspace: &self.root,
            stack: "cargo",
            project: "",
            runner_args: &[],
            cache_dir: &self.cache_dir,
            round: 1,
            seed: 1,
            budget: SEARCH_TIME,
            jobs: 1,
            locks_suspects: false,
            focus: &[],
            changed: &[],
            earlier: &[],
            failing: &[],
            with_tests: &Tree::open(&self.root),
            test_dir: None,
            toolchain: &|| Err(lacks("other toolchain")),
            at_the_base: &|| Err(lacks("base")),
            prompt: "",
            ask: &|_, _| Err(lacks("model")),
            confinement: &Default::default(),
            progress: &|_| (),
        })
    }
}
