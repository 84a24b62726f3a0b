//! Hooks for git, CI and coding agents. Each merges into what is there, and can be taken out again.

mod agents;
mod git_hook;
mod health;
mod proof;
mod runners;

pub use health::{installed_hooks, require_on_path};
pub use runners::{Wired, unwire, wire};

use crate::error::{Error, Result};
use crate::files::Edit;
use crate::git::Git;
use crate::hook::Agent;
use crate::paths;
use crate::repo::Repo;
use crate::report::Finding;
use crate::{backup, bundle};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Target {
    /// A pre-commit hook
    Git,
    /// An entry for the pre-commit framework
    PreCommit,
    /// A GitHub Actions workflow
    Github,
    Claude,
    Codex,
    Gemini,
    Cursor,
    Copilot,
    Windsurf,
    Devin,
    Opencode,
    /// The skill alone, in .agents/skills
    Skill,
}

/// Where CI gets the binary from.
pub struct BinarySource {
    pub url: Option<String>,
    pub revision: Option<String>,
}

const WORKFLOW: &str = ".github/workflows/cargo-forge.yml";
const PRE_COMMIT_CONFIG: &str = ".pre-commit-config.yaml";

/// Where a store sits in its git work tree. git, the pre-commit framework and GitHub look only at the top.
struct StoreLocation {
    top: Repo,
    /// The store's folder from there, quoted for a shell. `None` at the top.
    folder: Option<String>,
}

impl StoreLocation {
    fn of(repo: &Repo) -> Result<Self> {
        let top = Git::top_level(&repo.root).unwrap_or(&repo.root);
        let folder = paths::from_disk(top, &repo.root).filter(|folder| !folder.is_empty());
        if folder.as_ref().is_some_and(|folder| folder.contains(char::is_control) || folder.contains("${{")) {
            return Err(Error::new("this folder's name cannot be written into a hook").remedy("rename it"));
        }
        let quoted = folder.map(|folder| format!("'./{}'", folder.replace('\'', r"'\''")));
        Ok(Self { top: Repo::copy_at(top), folder: quoted })
    }

    fn program(&self) -> String {
        self.folder.as_ref().map_or("cargo-forge".to_owned(), |folder| format!("cargo-forge -C {folder}"))
    }

    /// `yaml` with `-C FOLDER` added to each command after `key`.
    fn with_program(&self, yaml: &str, key: &str) -> String {
        let aimed = |line: &str| match line.split_once(&format!("{key}cargo-forge ")).filter(|_| self.folder.is_some())
        {
            Some((indent, rest)) => {
                format!("{indent}{key}{}\n", serde_json::json!(format!("{} {rest}", self.program())))
            }
            None => format!("{line}\n"),
        };
        yaml.lines().map(aimed).collect()
    }

    /// The lines around this store's block in a file that is shared.
    fn markers(&self) -> [String; 2] {
        let name = self.folder.as_ref().map_or(String::new(), |folder| format!(" in {folder}"));
        [">>>", "<<<"].map(|arrows| format!("# {arrows} cargo forge{name} {arrows}"))
    }

    fn without_block(&self, text: &str) -> String {
        let ([begin, end], mut inside) = (self.markers(), false);
        let is_outside = |line: &&str| {
            let was_inside = inside;
            inside = (inside || line.trim() == begin) && line.trim() != end;
            !inside && !was_inside
        };
        if text.contains(&end) { text.split_inclusive('\n').filter(is_outside).collect() } else { text.to_owned() }
    }
}

/// Returns the files that changed, and warnings about lines that they lost.
pub fn install(
    repo: &Repo,
    target: Target,
    remove: bool,
    source: &BinarySource,
) -> Result<(Vec<String>, Vec<Finding>)> {
    let location = StoreLocation::of(repo)?;
    let root = if matches!(target, Target::PreCommit | Target::Github) { &location.top.root } else { &repo.root };
    let edits = match target {
        Target::Git => return git_hook::install(repo, &location, remove),
        Target::PreCommit => vec![pre_commit(&location, remove)?],
        Target::Github => vec![workflow(&location, remove, source)?],
        Target::Skill => agents::skill(agents::SHARED_SKILLS, remove),
        Target::Claude => agents::edits(repo, Agent::Claude, remove)?,
        Target::Codex => agents::edits(repo, Agent::Codex, remove)?,
        Target::Gemini => agents::edits(repo, Agent::Gemini, remove)?,
        Target::Cursor => agents::edits(repo, Agent::Cursor, remove)?,
        Target::Copilot => agents::edits(repo, Agent::Copilot, remove)?,
        Target::Windsurf => agents::edits(repo, Agent::Windsurf, remove)?,
        Target::Devin => agents::edits(repo, Agent::Devin, remove)?,
        Target::Opencode => agents::edits(repo, Agent::Opencode, remove)?,
    };
    let (mut changed, warnings) = (Vec::new(), backup::before(repo, root, &edits)?);
    for edit in edits {
        if edit.apply(root)? {
            changed.push(edit.path);
        }
    }
    Ok((changed, warnings))
}

/// Reads a file without normalising it, so that the user's part stays byte for byte.
fn read(repo: &Repo, path: &str) -> Result<Option<String>> {
    let bytes = crate::tree::Tree::open(&repo.root).bytes(path)?;
    let text = bytes.map(|bytes| String::from_utf8(bytes.to_vec())).transpose();
    text.map_err(|_| Error::new(format!("{path} is not UTF-8 text")).remedy("save it as UTF-8"))
}

fn pre_commit(location: &StoreLocation, remove: bool) -> Result<Edit> {
    const EMPTY: &str = "repos:\n";
    let text = location.without_block(&read(&location.top, PRE_COMMIT_CONFIG)?.unwrap_or_else(|| EMPTY.to_owned()));
    if remove {
        return Ok(Edit { path: PRE_COMMIT_CONFIG.into(), content: (text != EMPTY).then(|| text.into()) });
    }
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    let is_list = |line: &&str| {
        line.ends_with('\n')
            && line.trim_start_matches('\u{feff}').split('#').next().is_some_and(|code| code.trim_end() == "repos:")
    };
    let list = lines.iter().position(is_list).ok_or_else(|| {
        Error::new(format!("{PRE_COMMIT_CONFIG} has no `repos:` on a line of its own"))
            .remedy("write the list in block style, with an entry on each line")
    })?;
    let first = lines[list + 1..].iter().find(|line| line.trim_start().starts_with('-'));
    let indent = first.map_or("  ", |line| &line[..line.len() - line.trim_start().len()]);
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let hook = location.with_program(&bundle::file("install/pre-commit-hooks.yaml"), "entry: ");
    let [begin, end] = location.markers();
    let entry = [begin, "- repo: local".into(), "  hooks:".into()]
        .into_iter()
        .chain(hook.lines().map(|line| format!("    {line}")));
    let block: String = entry.chain([end]).map(|line| format!("{indent}{line}{ending}")).collect();
    lines.insert(list + 1, &block);
    Ok(Edit::write(PRE_COMMIT_CONFIG, lines.concat()))
}

/// A workflow that exists keeps the steps that the user added; only what it installs is renewed.
fn workflow(location: &StoreLocation, remove: bool, source: &BinarySource) -> Result<Edit> {
    let mut template = location.with_program(&bundle::file("install/workflow.yml"), "run: ");
    let is_anothers = |text: &String| {
        text.contains("`cargo forge install github`")
            && !text.contains(&format!("{} verify", location.program().replace('\\', r"\\").replace('"', "\\\"")))
            && (text.contains("cargo-forge -C ") || location.folder.is_some())
    };
    // Each further store gets a workflow of its own, with a job of another name.
    let words = location.folder.iter().flat_map(|folder| folder.split(|letter: char| !letter.is_ascii_alphanumeric()));
    let name = Some(Vec::from_iter(words.filter(|it| !it.is_empty())).join("-"))
        .filter(|it| !it.is_empty())
        .unwrap_or("root".into());
    let own = WORKFLOW.replace(".yml", &format!("-{name}.yml"));
    let is_further =
        read(&location.top, &own)?.is_some() || read(&location.top, WORKFLOW)?.as_ref().is_some_and(is_anothers);
    if is_further {
        template = template.replace("\n  verify:\n", &format!("\n  verify-{name}:\n"));
    }
    let path = if is_further { own } else { WORKFLOW.to_owned() };
    let existing = read(&location.top, &path)?
        .map(|text| text.replace("BASE: ${{ github.event.pull_request.base.sha }}", "BASE: HEAD^1"));
    if existing.as_ref().is_some_and(|text| !text.contains("`cargo forge install github`")) {
        return Err(
            Error::new(format!("{path} was not written by this command")).remedy("rename it, or edit it by hand")
        );
    }
    if [&source.url, &source.revision].into_iter().flatten().any(|text| text.contains("${{")) {
        return Err(Error::new("GitHub would evaluate `${{`").remedy("give a plain URL and revision"));
    }
    let defaults = template
        .replace("@SOURCE@", "${{ vars.CARGO_FORGE_SOURCE }}")
        .replace("@REVISION@", concat!("refs/tags/v", env!("CARGO_PKG_VERSION")));
    let renewed = |line: &str| {
        let (indent, code) = line.split_at(line.len() - line.trim_start().len());
        let given = [("SOURCE: ", &source.url), ("REVISION: ", &source.revision)]
            .into_iter()
            .find(|(key, _)| code.starts_with(key));
        let ending = &code[code.trim_end().len()..];
        given
            .and_then(|(key, value)| Some(format!("{indent}{key}{}{ending}", serde_json::json!(value.as_ref()?))))
            .unwrap_or_else(|| line.to_owned())
    };
    let text: String = existing.unwrap_or(defaults).split_inclusive('\n').map(renewed).collect();
    Ok(Edit { path, content: (!remove).then(|| text.into()) })
}
