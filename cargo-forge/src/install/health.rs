//! Whether the hooks that are installed can run.

use super::{PRE_COMMIT_CONFIG, StoreLocation, agents};
use crate::error::{Error, Result};
use crate::hook::Agent;
use crate::invocation;
use crate::platform::is_executable;
use crate::repo::Repo;
use clap::ValueEnum;
use std::fs;

/// Each installed hook's name, with its location or its fault.
pub fn installed_hooks(repo: &Repo) -> Result<Vec<(String, Result<String>)>> {
    let mut hooks: Vec<(String, Result<String>)> = Vec::new();
    if let Some(hook) = repo.git.as_ref().and_then(|git| git.hooks_dir().ok()).map(|dir| dir.join("pre-commit")) {
        let (location, text) = (StoreLocation::of(repo)?, fs::read_to_string(&hook).unwrap_or_default());
        let has_block = |text: &str| text.contains(&location.markers()[0]);
        let set_aside = fs::read_to_string(location.top.root.join(".git/hooks/pre-commit")).unwrap_or_default();
        let is_listed = has_block(&fs::read_to_string(location.top.root.join(PRE_COMMIT_CONFIG)).unwrap_or_default());
        let fault = if is_listed && !text.contains("pre-commit") {
            Some(("no git hook calls the pre-commit framework", "run `pre-commit install`"))
        } else if !has_block(&text) && has_block(&set_aside) {
            Some(("`core.hooksPath` points git to another folder", "run `cargo forge install git`"))
        } else if !is_executable(&hook) {
            Some(("it is not executable", "run `chmod +x` on it"))
        } else {
            None
        };
        let state =
            fault.map_or(Ok(hook.display().to_string()), |(fault, remedy)| Err(Error::new(fault).remedy(remedy)));
        let runs_own_copy = invocation::installed_below(&location.top.root).is_some_and(|path| text.contains(&path));
        let state = if runs_own_copy { state } else { require_on_path().and(state) };
        hooks.extend(
            (has_block(&text) || has_block(&set_aside) || is_listed).then(|| ("the pre-commit hook".to_owned(), state)),
        );
    }
    for agent in Agent::value_variants() {
        hooks.extend(
            agents::health(repo, *agent)
                .map(|state| (format!("the hooks of {}", agent.name()), require_on_path().and(state))),
        );
    }
    Ok(hooks)
}

/// Hooks run the binary by its name.
pub fn require_on_path() -> Result<()> {
    if invocation::is_on_path() {
        return Ok(());
    }
    Err(Error::new("cargo-forge is not on PATH, so nothing is checked").remedy(
        "hooks do not see a project's own packages; give the same package file to `npm install -g`, `pipx install` or `uv tool install`",
    ))
}
