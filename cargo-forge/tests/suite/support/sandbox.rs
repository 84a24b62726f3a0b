use super::tools::{search_path, tools_dir};
use cargo_forge::internals::process::{self, Ending, Limits};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

/// A scratch project with an empty home, a cleared environment and its own `PATH`.
pub struct Sandbox {
    dir: tempfile::TempDir,
    /// The project's folder.
    pub root: PathBuf,
}

/// A finished command.
pub struct Ran {
    command: String,
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// An empty folder, outside git.
    pub fn new() -> Self {
        let dir = tempfile::Builder::new().prefix("forge-test-").tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap().join("project");
        for folder in ["project", "home", "state", "tmp"] {
            fs::create_dir(dir.path().join(folder)).unwrap();
        }
        Self { dir, root }
    }

    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let sandbox = Self::new();
        for (path, text) in files {
            sandbox.write(path, text);
        }
        sandbox
    }

    /// A copy of a folder of this repository.
    pub fn copy_of(folder: &str) -> Self {
        let sandbox = Self::new();
        let source = super::repository().join(folder);
        for file in cargo_forge::internals::tree::project_files(&source) {
            sandbox.write(&file, fs::read(source.join(&file)).unwrap());
        }
        if sandbox.root.join("package.json").exists() {
            sandbox.link_node_modules();
        }
        sandbox
    }

    pub fn link_node_modules(&self) {
        cargo_forge::internals::platform::symlink(
            &super::tools::runners_dir().join("node/node_modules"),
            &self.root.join("node_modules"),
        )
        .unwrap();
    }

    /// The folder that holds the project, `home`, `state` and `tmp`.
    pub fn outside(&self) -> &Path {
        self.root.parent().unwrap_or(self.dir.path())
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Replaces the first `from` in a file, which must have one.
    #[track_caller]
    pub fn replace(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "{path} has no `{from}`:\n{text}");
        self.write(path, text.replacen(from, to, 1));
    }

    /// Commits everything, in a new repository if there is none.
    pub fn commit(&self, message: &str) {
        let init = "test -e .git || { git init -q -b main && printf 'target\\nnode_modules\\n' >> .git/info/exclude; }";
        self.sh(&format!("{init}; git add -A && git commit -q --allow-empty -m '{message}'")).exits(0);
    }

    pub fn command(&self, script: &str) -> Command {
        let home = PathBuf::from(env::var_os("HOME").unwrap_or_default());
        let mut command = cargo_forge::internals::platform::shell(script);
        command.current_dir(&self.root).env_clear().env("PATH", env::join_paths(search_path()).unwrap());
        for (name, folder) in [("HOME", "home"), ("XDG_STATE_HOME", "state"), ("TMPDIR", "tmp")] {
            command.env(name, self.outside().join(folder));
        }
        // Toolchains and downloaded crates are the machine's; compiled Go packages are shared by all trials.
        for (name, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            command.env(name, env::var_os(name).map_or_else(|| home.join(default), PathBuf::from));
        }
        command.env("GOCACHE", tools_dir().join("go-cache")).env("GOTOOLCHAIN", "local").env("GOPROXY", "off");
        command.env("CARGO_NET_OFFLINE", "true").env("LANG", "C.UTF-8").env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("npm_config_update_notifier", "false");
        // Hundreds of trials start with `init`. Those that are about its proof switch it back on.
        command.env("CARGO_FORGE_NO_PROOF", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command
    }

    pub fn sh(&self, script: &str) -> Ran {
        self.sh_with_input(script, "")
    }

    pub fn sh_with_input(&self, script: &str, input: impl Into<Vec<u8>>) -> Ran {
        let limits = Limits::time(Duration::from_secs(900));
        let finished = process::run_with_input(&mut self.command(script), &limits, input.into()).unwrap();
        let code = match finished.ending {
            Ending::Exited(code) => code,
            Ending::Signalled(signal) => 128 + signal,
            Ending::TimedOut => panic!("`{script}` did not finish:\n{}", finished.log()),
        };
        Ran { command: script.to_owned(), code, stdout: finished.stdout, stderr: finished.stderr }
    }

    /// Runs `cargo-forge` with arguments written as for a shell.
    pub fn forge(&self, arguments: &str) -> Ran {
        self.sh(&format!("cargo-forge {arguments}"))
    }

    /// The same, at a terminal at which a person types `typed`.
    pub fn at_terminal(&self, arguments: &str, typed: &str) -> Ran {
        let command = shlex::try_quote(&format!("cargo-forge {arguments}")).unwrap().into_owned();
        self.sh_with_input(&format!("NO_COLOR=1 script -qec {command} /dev/null"), typed)
    }

    /// Starts `target/` with the compiled dependencies of the vendored crates, which spares a trial their cold build.
    /// Every cargo command of the trial must then keep the default profile and flags to profit.
    pub fn warm_cargo(&self) {
        static WARM: std::sync::OnceLock<PathBuf> = std::sync::OnceLock::new();
        let warm = WARM.get_or_init(|| {
            let manifest = "[package]\nname = \"warm\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
            let seed = Self::with_files(&[("Cargo.toml", manifest), ("src/lib.rs", "")]);
            let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("warm");
            seed.sh(&format!("cargo-forge init && cargo test --no-run --target-dir '{}'", target.display())).exits(0);
            fs::remove_dir_all(target.join("debug/incremental")).unwrap();
            target
        });
        self.sh(&format!("cp -a '{}' target", warm.display())).exits(0);
    }
}

impl Ran {
    /// Standard output, then standard error.
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "the exit code of `{}`:\n{}", self.command, self.output());
        self
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(![0, 126, 127].contains(&self.code), "`{}` exited {}:\n{}", self.command, self.code, self.output());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.output().contains(text), "`{}` did not say `{text}`:\n{}", self.command, self.output());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.output().contains(text), "`{}` said `{text}`:\n{}", self.command, self.output());
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}", self.output()))
    }
}
