use super::Seat;
use crate::error::{Context, Error, Result};
use crate::repo::Repo;
use crate::{files, paths, platform};
use std::path::Path;
use std::{fs, io};

const SHEBANG: &str = "#!/bin/sh\n";
/// Where a hook that is no shell script goes. It keeps its name, since some act on that.
const SET_ASIDE: &str = "before-forge/pre-commit";
const CALL_EARLIER: &str = "exec \"$(dirname \"$0\")/before-forge/pre-commit\" \"$@\"\n";

fn block(seat: &Seat) -> String {
    let ([begin, end], dir, program) = (seat.markers(), seat.folder.as_deref().unwrap_or("."), seat.program());
    format!(
        r#"{begin}
if [ -d {dir}/.forge ] || git cat-file -e HEAD:{dir}/.forge 2>/dev/null; then
  if command -v cargo-forge >/dev/null; then
    {program} check --staged || exit
  else
    echo 'cargo-forge is not on PATH, so the test locks were not checked' >&2
  fi
fi
{end}
"#
    )
}

/// Moves a hook a folder down or up, and keeps a relative link pointing where it did.
fn relocate(from: &Path, to: &Path, down: bool) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    match fs::read_link(from).ok().filter(|target| target.is_relative()) {
        None => fs::rename(from, to)?,
        Some(target) => {
            let _ = fs::remove_file(to);
            platform::symlink(
                &if down {
                    Path::new("..").join(target)
                } else {
                    target.strip_prefix("..").unwrap_or(&target).to_owned()
                },
                to,
            )?;
            fs::remove_file(from)?;
        }
    }
    let _ = from.parent().filter(|_| !down).map(fs::remove_dir);
    Ok(())
}

pub(super) fn install(repo: &Repo, seat: &Seat, remove: bool) -> Result<Vec<String>> {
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
    match (script.as_deref().map(|text| seat.without_block(text)), remove) {
        (None, true) => {}
        (Some(rest), true) if rest.replace(CALL_EARLIER, "") == SHEBANG && exists(&aside) => {
            relocate(&aside, &hook, false).cannot(attempt)?
        }
        (Some(rest), true) if rest == SHEBANG => fs::remove_file(&hook).cannot(attempt)?,
        (Some(rest), true) => files::write(&hook, rest.as_bytes())?,
        (rest, false) => {
            if rest.is_none() && exists(&hook) {
                if exists(&aside) {
                    return Err(Error::new(format!("{} is in the way", aside.display()))
                        .remedy("keep one of it and pre-commit, and run this again"));
                }
                relocate(&hook, &aside, true).cannot(attempt)?;
            }
            let rest = rest.unwrap_or_else(|| {
                format!("{SHEBANG}{}", if platform::is_executable(&aside) { CALL_EARLIER } else { "" })
            });
            let (first, later) = rest.split_once('\n').unwrap_or((&rest, ""));
            if !script.is_some_and(|script| script.contains(&block(seat))) {
                files::write(&hook, format!("{first}\n{}{later}", block(seat)).as_bytes())?;
            }
            platform::set_executable(&hook, true).cannot(attempt)?;
        }
    }
    let shown = paths::from_disk(&repo.root, &hook).unwrap_or_else(|| hook.display().to_string());
    Ok((fs::read(&hook).ok() != before).then_some(shown).into_iter().collect())
}
