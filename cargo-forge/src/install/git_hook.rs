use super::StoreLocation;
use crate::error::{Context, Error, Result};
use crate::repo::Repo;
use crate::report::Finding;
use crate::{backup, files, invocation, paths, platform};
use std::path::{Path, PathBuf};
use std::{fs, io};

const SHEBANG: &str = "#!/bin/sh\n";
/// Where an existing hook moves if it is not a shell script. It keeps its file name, which some hooks read.
const SET_ASIDE: &str = "before-forge/pre-commit";
const CALL_EARLIER: &str = "exec \"$(dirname \"$0\")/before-forge/pre-commit\" \"$@\"\n";

fn block(location: &StoreLocation) -> String {
    let ([begin, end], dir, program) =
        (location.markers(), location.folder.as_deref().unwrap_or("."), location.program());
    let in_project = invocation::installed_below(&location.top.root).map_or_else(String::new, |path| {
        let (path, arguments) = (platform::quoted(&format!("./{path}")), program.trim_start_matches("cargo-forge"));
        format!("  elif [ -x {path} ]; then\n    {path}{arguments} check --staged || exit\n")
    });
    format!(
        r#"{begin}
if [ -d {dir}/.forge ] || git cat-file -e HEAD:{dir}/.forge 2>/dev/null; then
  if command -v cargo-forge >/dev/null; then
    {program} check --staged || exit
{in_project}  else
    echo 'cargo-forge is not on PATH, so the test locks were not checked' >&2
  fi
fi
{end}
"#
    )
}

pub(super) fn install(repo: &Repo, location: &StoreLocation, remove: bool) -> Result<(Vec<String>, Vec<Finding>)> {
    let hooks = repo.require_git("a commit hook")?.hooks_dir()?;
    let (hook, aside) = (hooks.join("pre-commit"), hooks.join(SET_ASIDE));
    let before = fs::read(&hook).ok();
    if remove {
        take_out(location, &hook, &aside)?
    } else {
        put_in(location, &hook, &aside)?
    }
    let shown = paths::from_disk(&repo.root, &hook).unwrap_or_else(|| hook.display().to_string());
    let after = fs::read(&hook).ok();
    let kept = [after.clone(), fs::read(&aside).ok()].map(Option::unwrap_or_default).join(&b'\n');
    let warning = backup::keep(
        repo,
        &shown,
        before.as_deref().unwrap_or_default(),
        &[kept, block(location).into(), SHEBANG.into()].concat(),
    )?;
    Ok((Vec::from_iter((after != before).then_some(shown)), Vec::from_iter(warning)))
}

fn put_in(location: &StoreLocation, hook: &Path, aside: &Path) -> Result<()> {
    let attempt = || format!("change {}", hook.display());
    let rest = match shell_script(hook) {
        Some(script) if script.contains(&block(location)) => return Ok(()),
        Some(script) => location.without_block(&script),
        None => {
            if exists(hook) {
                if exists(aside) {
                    return Err(Error::new(format!("{} is in the way", aside.display()))
                        .remedy("keep one of it and pre-commit, and run this again"));
                }
                relocate(hook, aside, |target| Path::new("..").join(target)).cannot(attempt)?;
            }
            format!("{SHEBANG}{}", if platform::is_executable(aside) { CALL_EARLIER } else { "" })
        }
    };
    let (first, later) = rest.split_once('\n').unwrap_or((&rest, ""));
    files::write(hook, format!("{first}\n{}{later}", block(location)).as_bytes())?;
    platform::set_executable(hook, true).cannot(attempt)
}

fn take_out(location: &StoreLocation, hook: &Path, aside: &Path) -> Result<()> {
    let attempt = || format!("change {}", hook.display());
    let Some(rest) = shell_script(hook).map(|script| location.without_block(&script)) else { return Ok(()) };
    if rest.replace(CALL_EARLIER, "") == SHEBANG && exists(aside) {
        relocate(aside, hook, |target| target.strip_prefix("..").unwrap_or(target).to_owned()).cannot(attempt)?;
        let _ = aside.parent().map(fs::remove_dir);
        Ok(())
    } else if rest == SHEBANG {
        fs::remove_file(hook).cannot(attempt)
    } else {
        files::write(hook, rest.as_bytes())
    }
}

/// The text of a hook that a block can be added to. A hook that is not executable must stay disabled.
fn shell_script(hook: &Path) -> Option<String> {
    let text = fs::read_to_string(hook).ok()?;
    let interpreter = text.split_once('\n')?.0.strip_prefix("#!")?;
    let is_shell = interpreter.split([' ', '/']).any(|word| ["sh", "bash", "dash", "zsh"].contains(&word));
    (is_shell && !hook.is_symlink() && platform::is_executable(hook)).then_some(text)
}

/// A dangling link counts too.
fn exists(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

/// Moves a hook to another folder. `retarget` keeps a relative link pointing where it did.
fn relocate(from: &Path, to: &Path, retarget: fn(&Path) -> PathBuf) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    let Some(target) = fs::read_link(from).ok().filter(|target| target.is_relative()) else {
        return fs::rename(from, to);
    };
    let _ = fs::remove_file(to);
    platform::symlink(&retarget(&target), to)?;
    fs::remove_file(from)
}
