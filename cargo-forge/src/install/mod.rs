//! Hooks for git, CI and coding agents. Each merges into what is there, and can be taken out again.

mod agents;
mod git_hook;

use crate::bundle;
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::hook::Agent;
use crate::repo::Repo;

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
    /// The skill alone, in .agents/skills
    Skill,
}

/// Where CI gets the binary from.
pub struct Source {
    pub url: Option<String>,
    pub revision: Option<String>,
}

const WORKFLOW: &str = ".github/workflows/cargo-forge.yml";
const PRE_COMMIT_CONFIG: &str = ".pre-commit-config.yaml";
const BEGIN: &str = "# >>> cargo forge >>>";
const END: &str = "# <<< cargo forge <<<";

/// Returns the files that changed.
pub fn install(repo: &Repo, target: Target, remove: bool, source: &Source) -> Result<Vec<String>> {
    let edits = match target {
        Target::Git => return git_hook::install(repo, remove),
        Target::PreCommit => vec![pre_commit(repo, remove)?],
        Target::Github => vec![workflow(repo, remove, source)?],
        Target::Skill => agents::skill(agents::SHARED_SKILLS, remove),
        Target::Claude => agents::edits(repo, Agent::Claude, remove)?,
        Target::Codex => agents::edits(repo, Agent::Codex, remove)?,
        Target::Gemini => agents::edits(repo, Agent::Gemini, remove)?,
        Target::Cursor => agents::edits(repo, Agent::Cursor, remove)?,
        Target::Copilot => agents::edits(repo, Agent::Copilot, remove)?,
        Target::Windsurf => agents::edits(repo, Agent::Windsurf, remove)?,
    };
    let mut changed = Vec::new();
    for edit in edits {
        if edit.apply(&repo.root)? {
            changed.push(edit.path);
        }
    }
    Ok(changed)
}

/// A file exactly as it is saved, so that what is not ours stays byte for byte.
fn read(repo: &Repo, path: &str) -> Result<Option<String>> {
    let bytes = crate::tree::Tree::open(&repo.root).bytes(path)?;
    let text = bytes.map(|bytes| String::from_utf8(bytes.to_vec())).transpose();
    text.map_err(|_| Error::new(format!("{path} is not UTF-8 text")).remedy("save it as UTF-8"))
}

fn without_block(text: &str) -> String {
    let mut inside = false;
    let is_outside = |line: &&str| {
        let was_inside = inside;
        inside = (inside || line.trim() == BEGIN) && line.trim() != END;
        !inside && !was_inside
    };
    if text.contains(END) { text.split_inclusive('\n').filter(is_outside).collect() } else { text.to_owned() }
}

fn pre_commit(repo: &Repo, remove: bool) -> Result<Edit> {
    const EMPTY: &str = "repos:\n";
    let text = without_block(&read(repo, PRE_COMMIT_CONFIG)?.unwrap_or_else(|| EMPTY.to_owned()));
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
    let hook = bundle::file("install/pre-commit-hooks.yaml");
    let entry = [BEGIN.to_owned(), "- repo: local".into(), "  hooks:".into()]
        .into_iter()
        .chain(hook.lines().map(|line| format!("    {line}")));
    let block: String = entry.chain([END.to_owned()]).map(|line| format!("{indent}{line}{ending}")).collect();
    lines.insert(list + 1, &block);
    Ok(Edit::write(PRE_COMMIT_CONFIG, lines.concat()))
}

/// A workflow that exists keeps the steps that the user added; only what it installs is renewed.
fn workflow(repo: &Repo, remove: bool, source: &Source) -> Result<Edit> {
    let (template, existing) = (bundle::file("install/workflow.yml"), read(repo, WORKFLOW)?);
    if existing.as_ref().is_some_and(|text| !text.contains("`cargo forge install github`")) {
        return Err(
            Error::new(format!("{WORKFLOW} was not written by this command")).remedy("rename it, or edit it by hand")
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
    Ok(Edit { path: WORKFLOW.into(), content: (!remove).then(|| text.into()) })
}
