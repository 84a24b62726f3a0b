use cargo_forge::internals::platform::find_program;
use std::path::PathBuf;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Nextest,
    /// pytest and its plugins, black and ruff.
    Python,
    /// jest, vitest, mocha and prettier.
    Node,
    Go,
    /// RSpec, minitest, rake, Bundler and RuboCop.
    Ruby,
    Ssh,
    Bubblewrap,
    Actionlint,
}

/// Where `scripts/test` installs runners.
pub fn tools_dir() -> PathBuf {
    let dir = super::repository().join(".tools");
    dir.canonicalize().unwrap_or(dir)
}

/// Where the runners are taken from. `scripts/matrix` names a folder with other versions.
pub fn runners_dir() -> PathBuf {
    std::env::var_os("FORGE_TEST_RUNNERS").map_or_else(tools_dir, PathBuf::from)
}

/// The `PATH` of a sandbox: the binary under test, the installed runners, then the system's.
pub fn search_path() -> Vec<PathBuf> {
    let binary = PathBuf::from(env!("CARGO_BIN_EXE_cargo-forge"));
    let folders = |tools: PathBuf| ["venv/bin", "node/node_modules/.bin", "go/bin", "bin"].map(|dir| tools.join(dir));
    let installed = [runners_dir(), tools_dir()].into_iter().flat_map(folders);
    // The toolchain's own folder spares each call the rustup proxy.
    let first = [binary.as_path(), env!("CARGO").as_ref()].map(|program| program.parent().unwrap().to_owned());
    first.into_iter().chain(installed).chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())).collect()
}

impl Tool {
    pub fn is_installed(self) -> bool {
        let on_path = |name: &str| search_path().iter().any(|dir| dir.join(name).is_file());
        match self {
            Self::Nextest => on_path("cargo-nextest"),
            Self::Python => tools_dir().join("venv/bin/pytest").is_file(),
            Self::Node => find_program("node").is_some() && tools_dir().join("node/node_modules/jest").is_dir(),
            Self::Go => on_path("go"),
            Self::Ruby => ["rspec", "rake", "rubocop"].into_iter().all(on_path),
            Self::Ssh => on_path("ssh-keygen"),
            Self::Bubblewrap => on_path("bwrap"),
            Self::Actionlint => on_path("actionlint"),
        }
    }
}
