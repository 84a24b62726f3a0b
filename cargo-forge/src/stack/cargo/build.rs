//! Builds test programs from what the files hold now.
//!
//! cargo goes by modification times, which anyone can set back. So each local artifact that a run has used gets a stamp:
//! the digest of its sources, and of its own size and time. One that cargo calls fresh and that has no such stamp is
//! built again.

use crate::error::{Context, Result};
use crate::process::Finished;
use crate::seal::rust::package::Package;
use crate::stack::Session;
use crate::{files, platform};
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, Message};
use forge_lock::Hasher;
use forge_lock::rust::VENDOR_DIR;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

pub fn cargo(session: &Session<'_>) -> Command {
    let mut command = session.configured_command().unwrap_or_else(|| session.command("cargo"));
    command.env("CARGO_TERM_COLOR", "never").env("CARGO_TERM_QUIET", "false").env("INSTA_UPDATE", "no");
    if session.origin.is_some() {
        // Copies share a target folder, so that dependencies are built only once.
        command.env("CARGO_TARGET_DIR", session.cache_dir.join("target"));
    }
    command
}

/// `cargo test` for the session's package, with the configured arguments.
pub fn cargo_test(session: &Session<'_>, flags: &[String]) -> Command {
    let mut command = cargo(session);
    command.arg("test").args(&session.runner.args).args(flags);
    if let Ok(package) = Package::load(session.tree, session.project) {
        // `default-members` may name others.
        let is_root = package.workspace.0 == package.dir && package.manifest["workspace"]["default-members"].is_array();
        command.args(is_root.then(|| format!("--package={}", package.name())));
    }
    command
}

/// Keeps other runs that share the cache, and so perhaps a target folder, waiting.
pub fn lock_build_cache(session: &Session<'_>) -> Option<fs::File> {
    fs::create_dir_all(&session.cache_dir).ok()?;
    let turn = fs::File::create(session.cache_dir.join("turn")).ok()?;
    turn.lock().ok().map(|()| turn)
}

pub struct Build {
    pub finished: Finished,
    pub artifacts: Vec<Artifact>,
    errors: Vec<String>,
}

impl Build {
    /// Builds the targets that `flags` select.
    pub fn fresh(session: &Session<'_>, flags: &[String]) -> Result<Self> {
        let path = session.cache_dir.join("stamps.json");
        let mut stamps: BTreeMap<String, String> =
            fs::read(&path).ok().and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
        let mut build = Self::once(session, flags)?;
        let is_stale =
            |it: &&Artifact| it.fresh && stamps.get(key(it)) != Some(&stamp(it)) && !is_untouched_vendored(it);
        let stale: Vec<&Artifact> = build.artifacts.iter().filter(is_stale).collect();
        if !stale.is_empty() {
            for artifact in stale {
                let outcome = invalidate(artifact).cannot(|| format!("make cargo rebuild {}", artifact.target.name));
                outcome.map_err(|error| error.remedy("run `cargo clean`, then run the command again"))?;
            }
            build = Self::once(session, flags)?;
        }
        let known = stamps.clone();
        stamps.extend(build.artifacts.iter().map(|artifact| (key(artifact).to_owned(), stamp(artifact))));
        if stamps != known {
            stamps.retain(|file, _| Path::new(file).exists());
            // Without stamps, the next run only builds more.
            let _ = files::write(&path, &serde_json::to_vec(&stamps).unwrap_or_default());
        }
        Ok(build)
    }

    fn once(session: &Session<'_>, flags: &[String]) -> Result<Self> {
        let mut command = cargo_test(session, flags);
        command.args(["--no-run", "--message-format=json"]);
        let mut finished = session.prepare(command)?;
        let (mut artifacts, mut errors) = (Vec::new(), Vec::new());
        // Most lines are about crates from a registry.
        let is_news = |line: &&str| line.contains("path+file") || line.contains("compiler-message");
        for line in finished.stdout.lines().filter(is_news) {
            match serde_json::from_str(line) {
                Ok(Message::CompilerArtifact(artifact)) => artifacts.push(artifact),
                Ok(Message::CompilerMessage(it)) if it.message.level == DiagnosticLevel::Error => {
                    errors.extend(it.message.rendered.filter(|text| !errors.contains(text)));
                }
                _ => {}
            }
        }
        finished.stdout = errors.concat();
        Ok(Self { finished, artifacts, errors })
    }

    /// Why the build failed, if it did.
    pub fn failure(&self) -> Option<String> {
        (!self.finished.succeeded()).then(|| match self.errors.is_empty() {
            true => format!("the build {}\n{}", self.finished.ending, self.finished.stderr),
            false => format!("the tests do not compile\n{}", self.errors[..self.errors.len().min(3)].concat()),
        })
    }
}

fn key(artifact: &Artifact) -> &str {
    artifact.filenames.first().map_or("", |file| file.as_str())
}

fn stamp(artifact: &Artifact) -> String {
    let mut hasher = Hasher::new();
    let own = fs::metadata(key(artifact)).ok().map(|meta| (meta.len(), meta.modified().ok()));
    hasher.field(format!("{own:?}"));
    for source in sources(artifact) {
        hasher.field(source.as_os_str().as_encoded_bytes()).field(fs::read(&source).unwrap_or_default());
    }
    hasher.finish().to_string()
}

/// The compiler's list of what it read, which lies beside its output.
fn dependency_file(artifact: &Artifact) -> Option<PathBuf> {
    let file = artifact.filenames.first().filter(|file| file.parent().is_some_and(|dir| dir.ends_with("deps")))?;
    let stem = file.file_stem()?;
    let beside = |stem: &str| file.with_file_name(format!("{stem}.d")).into_std_path_buf();
    [beside(stem), beside(stem.strip_prefix("lib").unwrap_or(stem))].into_iter().find(|path| path.is_file())
}

fn sources(artifact: &Artifact) -> Vec<PathBuf> {
    let root = artifact.target.src_path.as_std_path();
    let listed = dependency_file(artifact).and_then(|path| fs::read_to_string(path).ok()).and_then(|text| {
        let rules = text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.strip_suffix(':'));
        let files: Vec<String> = rules.map(|file| file.replace("\\ ", " ")).collect();
        // Paths start from the workspace's folder.
        let base = root.ancestors().find(|dir| files.iter().any(|file| dir.join(file) == root))?;
        Some(files.iter().map(|file| base.join(file)).collect())
    });
    listed.unwrap_or_else(|| match root.parent().filter(|_| !artifact.target.is_custom_build()) {
        Some(dir) => crate::tree::project_files(dir)
            .iter()
            .filter(|file| file.ends_with(".rs"))
            .map(|file| dir.join(file))
            .collect(),
        None => vec![root.to_owned()],
    })
}

/// The vendored crates take seconds to build and are sealed, so a time that cannot be set back is proof enough.
fn is_untouched_vendored(artifact: &Artifact) -> bool {
    let Ok(built) = fs::metadata(key(artifact)).and_then(|meta| meta.modified()) else { return false };
    let is_older = |source: &PathBuf| platform::changed_at(source).is_some_and(|changed| changed < built);
    artifact.manifest_path.ancestors().any(|dir| dir.ends_with(VENDOR_DIR)) && sources(artifact).iter().all(is_older)
}

fn invalidate(artifact: &Artifact) -> std::io::Result<()> {
    match dependency_file(artifact) {
        Some(_) => fs::remove_file(key(artifact)),
        // cargo names only a link to this artifact, and would make that again without compiling.
        None => {
            let root = &artifact.target.src_path;
            let file = fs::File::options().append(true).open(root).or_else(|_| fs::File::open(root))?;
            file.set_modified(SystemTime::now())
        }
    }
}
