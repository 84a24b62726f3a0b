//! A scratch project that the Breaker attacks directly, without the loop and its proof gate.

use crate::support::{Ran, Sandbox};
use cargo_forge::internals::error::{Error, Result};
use cargo_forge::internals::harden::builtin::Builtin;
use cargo_forge::internals::harden::lane::{Attack, Breaker, Brief, Hypothesis, Lead, Toolchain};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

pub struct Target {
    pub sandbox: Sandbox,
    pub focus: Vec<String>,
    pub changed: Vec<(String, RangeInclusive<usize>)>,
    /// The project before `changed`.
    pub base: Option<Sandbox>,
    pub earlier: Vec<Hypothesis>,
    pub seed: u64,
    pub locks_suspects: bool,
}

pub fn manifest(name: &str, edition: &str) -> String {
    format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"{edition}\"\n")
}

impl Target {
    pub fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            focus: Vec::new(),
            changed: Vec::new(),
            base: None,
            earlier: Vec::new(),
            seed: 7,
            locks_suspects: false,
        }
    }

    pub fn library(edition: &str, source: &str) -> Self {
        Self::new(Sandbox::with_files(&[("Cargo.toml", &manifest("subject", edition)), ("src/lib.rs", source)]))
    }

    /// Its source lies outside the project, as that of a crate from a registry does.
    pub fn depend_on(&self, name: &str, source: &str) {
        let folder = self.sandbox.outside().join(name);
        std::fs::create_dir_all(folder.join("src")).unwrap();
        std::fs::write(folder.join("Cargo.toml"), manifest(name, "2021")).unwrap();
        std::fs::write(folder.join("src/lib.rs"), source).unwrap();
        let dependencies = format!("[dependencies]\n{name} = {{ path = {:?} }}\n", folder.display().to_string());
        self.sandbox.write("Cargo.toml", manifest("subject", "2021") + &dependencies);
    }

    pub fn attack(&self, seconds: u64) -> Result<Attack> {
        if !self.cache_dir().exists() {
            self.sandbox
                .sh(&format!("cp -a '{}' '{}'", cache_with_engine().display(), self.cache_dir().display()))
                .exits(0);
        }
        self.attack_with_cache_as_it_is(seconds)
    }

    fn cache_dir(&self) -> PathBuf {
        self.sandbox.outside().join("tmp/build cache")
    }

    fn attack_with_cache_as_it_is(&self, seconds: u64) -> Result<Attack> {
        Builtin.attack(&Brief {
            workspace: &self.sandbox.root,
            stack: "cargo",
            project: "",
            runner_args: &[],
            cache_dir: &self.cache_dir(),
            round: 1,
            seed: self.seed,
            budget: Duration::from_secs(seconds),
            jobs: 1,
            locks_suspects: self.locks_suspects,
            focus: &self.focus,
            changed: &self.changed,
            earlier: &self.earlier,
            failing: &[],
            with_tests: &cargo_forge::internals::tree::Tree::open(&self.sandbox.root),
            test_dir: None,
            toolchain: &|| unreachable!("Rust's is found on PATH"),
            at_the_base: &|| {
                let root = self.base.as_ref().ok_or_else(|| Error::new("there is no base"))?.root.clone();
                Ok(Toolchain { root, command: Command::new("cargo") })
            },
            prompt: "",
            ask: &|_, _| unreachable!("it needs no model"),
            confinement: &Default::default(),
            progress: &|_| (),
        })
    }

    #[track_caller]
    pub fn find(&self, count: usize, first_budget: u64) -> Attack {
        self.attack_until(first_budget, |attack| attack.hypotheses.len() >= count)
    }

    /// Attacks until the slugs of the findings are `findings`, and each function of `leads` has a lead with that reason.
    #[track_caller]
    pub fn expect(&self, findings: &[&str], leads: &[(&str, &str)]) -> Attack {
        let attack = self.attack_until(2, |attack| {
            attack.hypotheses.len() >= findings.len() && leads.iter().all(|(name, _)| lead(attack, name).is_some())
        });
        assert_eq!(slugs(&attack), findings, "{:#?}", attack.leads);
        for (function, reason) in leads {
            let found = lead(&attack, function);
            assert!(found.is_some_and(|it| it.reason.contains(reason)), "`{function}`, `{reason}`: {found:#?}");
        }
        attack
    }

    /// Attacks with ever more time, so a busy machine only makes the trial slower.
    #[track_caller]
    pub fn attack_until(&self, first_budget: u64, is_enough: impl Fn(&Attack) -> bool) -> Attack {
        let mut attacks = [1, 4, 16].into_iter().map(|factor| self.attack(first_budget * factor).unwrap()).enumerate();
        attacks.find(|(index, attack)| is_enough(attack) || *index == 2).unwrap().1
    }

    /// Runs the findings' tests. They use `#[test]`, which spares the trial a build of the attribute.
    pub fn run_tests(&self, attack: &Attack) -> Ran {
        for Hypothesis { slug, test, .. } in &attack.hypotheses {
            let lines = test.lines().filter(|line| !line.contains("forge_runtime"));
            let plain = lines.map(|line| line.replace("#[adversarial]", "#[test]") + "\n").collect::<String>();
            self.sandbox.write(&format!("tests/adversarial_{slug}.rs"), plain);
        }
        self.sandbox.sh("cargo test --no-fail-fast --test 'adversarial*'")
    }
}

/// Runs `cargo forge harden` with one worker, and with a `rustc` that hands out the engine that is already compiled.
pub fn harden(sandbox: &Sandbox, options: &str) -> Ran {
    let (real, engine) =
        (sandbox.sh("command -v rustc").stdout, cache_with_engine().join("breaker/engine/libengine.rlib"));
    let copy = format!("for folder; do :; done; exec cp '{}' \"$folder\"", engine.display());
    let script = format!("#!/bin/sh\ncase $* in *--crate-name=engine*) {copy};; esac\nexec '{}' \"$@\"\n", real.trim());
    sandbox.sh_with_input("mkdir -p ../bin && cat > ../bin/rustc && chmod +x ../bin/rustc", script).exits(0);
    sandbox.sh(&format!("PATH=\"{}/bin:$PATH\" cargo-forge harden --jobs 1 {options}", sandbox.outside().display()))
}

/// Compiling the engine takes longer than most searches, so trials start from one attack's copy of it.
fn cache_with_engine() -> &'static Path {
    static CACHE: OnceLock<PathBuf> = OnceLock::new();
    CACHE.get_or_init(|| {
        let (first, cache) =
            (Target::library("2021", ""), Path::new(env!("CARGO_TARGET_TMPDIR")).join("breaker cache"));
        first.attack_with_cache_as_it_is(1).unwrap();
        let keep = "rm -rf \"$TO\" && mkdir -p \"$TO/breaker\" && cp -a \"$FROM/breaker/engine\" \"$TO/breaker\"";
        first.sandbox.sh(&format!("FROM='{}' TO='{}'; {keep}", first.cache_dir().display(), cache.display())).exits(0);
        cache
    })
}

/// Sorted.
pub fn slugs(attack: &Attack) -> Vec<&str> {
    let mut slugs: Vec<&str> = attack.hypotheses.iter().map(|hypothesis| &*hypothesis.slug).collect();
    slugs.sort_unstable();
    slugs
}

/// The likeliest one in `function`.
pub fn lead<'a>(attack: &'a Attack, function: &str) -> Option<&'a Lead> {
    attack.leads.iter().find(|lead| lead.title.starts_with(&format!("`{function}`")))
}

#[track_caller]
pub fn assert_notes(attack: &Attack, reason: &str, function: &str) {
    let is_it = |note: &String| note.contains(reason) && note.contains(function);
    assert!(attack.notes.iter().any(is_it), "no note has `{reason}` and `{function}`: {:#?}", attack.notes);
}
