use super::{BEGIN, END, without_block};
use crate::error::{Context, Error, Result};
use crate::git::Git;
use crate::repo::Repo;
use crate::{files, paths, platform};
use std::fs;

const SHEBANG: &str = "#!/bin/sh\n";
/// Where a hook that is no shell script goes, for ours to call.
const SET_ASIDE: &str = "pre-commit.before-forge";

fn block(repo: &Repo, calls_earlier_hook: bool) -> Result<String> {
    let dir = Git::top_level(&repo.root).and_then(|top| paths::from_disk(top, &repo.root)).unwrap_or_default();
    let dir = shlex::try_quote(&format!("./{dir}")).cannot(|| "quote the repository's path".into())?.into_owned();
    let earlier =
        if calls_earlier_hook { format!("exec \"$(dirname \"$0\")/{SET_ASIDE}\" \"$@\"\n") } else { String::new() };
    Ok(format!(
        r#"{BEGIN}
if [ -d {dir}/.forge ] || git cat-file -e HEAD:{dir}/.forge 2>/dev/null; then
  if command -v cargo-forge >/dev/null; then
    (cd {dir} && cargo-forge check --staged) || exit
  else
    echo 'cargo-forge is not on PATH, so the test locks were not checked' >&2
  fi
fi
{earlier}{END}
"#
    )
    .replace(".//", "./"))
}

pub(super) fn install(repo: &Repo, remove: bool) -> Result<Vec<String>> {
    let hooks = repo.root.join(repo.require_git("a commit hook")?.line(&["rev-parse", "--git-path", "hooks"])?);
    let (hook, aside) = (hooks.join("pre-commit"), hooks.join(SET_ASIDE));
    let attempt = || format!("change {}", hook.display());
    let exists = |path: &std::path::Path| fs::symlink_metadata(path).is_ok();
    let is_shell = |text: &String| {
        text.split_once('\n').is_some_and(|(first, _)| {
            first.starts_with("#!") && first.split([' ', '/']).any(|word| ["sh", "bash", "dash", "zsh"].contains(&word))
        })
    };
    // A hook that git does not run now must not start to.
    let script = fs::read_to_string(&hook)
        .ok()
        .filter(|text| is_shell(text) && !hook.is_symlink() && platform::is_executable(&hook));
    let before = fs::read(&hook).ok();
    match (script.as_deref().map(without_block), remove) {
        (None, true) => {}
        (Some(rest), true) if rest == SHEBANG && exists(&aside) => fs::rename(&aside, &hook).cannot(attempt)?,
        (Some(rest), true) if rest == SHEBANG => fs::remove_file(&hook).cannot(attempt)?,
        (Some(rest), true) => files::write(&hook, rest.as_bytes())?,
        (rest, false) => {
            if rest.is_none() && exists(&hook) {
                if exists(&aside) {
                    return Err(Error::new(format!("{} is in the way", aside.display()))
                        .remedy("keep one of it and pre-commit, and run this again"));
                }
                fs::rename(&hook, &aside).cannot(attempt)?;
            }
            let rest = rest.unwrap_or_else(|| SHEBANG.to_owned());
            let (first, later) = rest.split_once('\n').unwrap_or((&rest, ""));
            files::write(
                &hook,
                format!("{first}\n{}{later}", block(repo, later.is_empty() && platform::is_executable(&aside))?)
                    .as_bytes(),
            )?;
            platform::set_executable(&hook, true).cannot(attempt)?;
        }
    }
    let shown = paths::from_disk(&repo.root, &hook).unwrap_or_else(|| hook.display().to_string());
    Ok((fs::read(&hook).ok() != before).then_some(shown).into_iter().collect())
}
