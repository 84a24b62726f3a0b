use crate::config::Config;
use crate::error::Result;
use crate::locks::projects::exclusion;
use crate::paths;

/// What a file is for, by the conventions of the five languages and the user's corrections.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Implementation,
    Test,
    /// Build scripts, tool config, examples and benchmarks, which may know about tests.
    Tooling,
}

const TEST_FOLDERS: [&str; 12] = [
    "test",
    "tests",
    "spec",
    "specs",
    "__tests__",
    "__mocks__",
    "__snapshots__",
    "__fixtures__",
    "testdata",
    "fixtures",
    "e2e",
    "forgeguard",
];
const TOOLING_FOLDERS: [&str; 13] = [
    "scripts",
    "tools",
    "examples",
    "example",
    "benches",
    "bench",
    "benchmarks",
    "benchmark",
    "docs",
    "doc",
    "fuzz",
    "xtask",
    "tasks",
];
const TOOLING_FILES: [&str; 6] = ["setup.py", "noxfile.py", "tasks.py", "build.rs", "gulpfile.js", "magefile.go"];

type Matcher = Box<dyn Fn(&str) -> bool + Sync>;

pub struct Roles {
    test_side: Matcher,
    implementation: Matcher,
}

impl Roles {
    pub fn new(config: &Config) -> Result<Self> {
        Ok(Self {
            test_side: Box::new(exclusion(&config.seal.test_side)?),
            implementation: Box::new(exclusion(&config.seal.implementation)?),
        })
    }

    pub fn of(&self, path: &str) -> Role {
        let name = paths::file_name(path);
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let folders: Vec<&str> = paths::parent(path).split('/').collect();
        let is_test_name = stem.starts_with("test_")
            || ["_test", "_tests", "_spec", ".test", ".spec", ".test-d", "-test"].iter().any(|end| stem.ends_with(end))
            || ["conftest", "tests", "test", "spec_helper"].contains(&stem);
        // Below a source folder, `tools` or `tasks` is a module like any other.
        let mut outer = folders.iter().take_while(|folder| !["src", "lib", "app", "pkg", "internal"].contains(folder));
        let is_tooling = outer.any(|folder| TOOLING_FOLDERS.contains(folder) || folder.starts_with('.'))
            || TOOLING_FILES.contains(&name)
            || name.starts_with('.')
            || [".config", ".conf", ".setup"].iter().any(|end| stem.ends_with(end));
        match () {
            () if (self.test_side)(path) => Role::Test,
            () if (self.implementation)(path) => Role::Implementation,
            () if is_test_name || folders.iter().any(|folder| is_test_folder(folder)) => Role::Test,
            () if is_tooling => Role::Tooling,
            () => Role::Implementation,
        }
    }
}

pub fn is_test_folder(name: &str) -> bool {
    TEST_FOLDERS.contains(&name)
}
