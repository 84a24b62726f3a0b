//! The command by which this user runs the tool. Messages are written with `cargo forge`, which only works where cargo
//! is installed, and are reworded here on their way out.

use crate::platform::{find_program, quoted};
use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const BINARY: &str = "cargo-forge";
const SUBCOMMAND: &str = "cargo forge";

/// Whether cargo started this process. It passes the subcommand's name first.
pub fn is_through_cargo() -> bool {
    env::args_os().nth(1).is_some_and(|word| word == "forge")
}

pub fn command() -> &'static str {
    static COMMAND: LazyLock<String> = LazyLock::new(choose);
    &COMMAND
}

fn choose() -> String {
    if is_through_cargo() {
        return SUBCOMMAND.to_owned();
    }
    // npm and `uv run` extend PATH only for the command that they start.
    let is_from_uv = |found: &Path| {
        env::var_os("UV_RUN_RECURSION_DEPTH").is_some()
            && env::var_os("VIRTUAL_ENV").is_some_and(|environment| found.starts_with(environment))
    };
    match find_program(BINARY) {
        Some(found) if found.parent().is_some_and(|bin| bin.ends_with("node_modules/.bin")) => {
            // Outside a project that has installed it, npx would download an unrelated package of this name.
            let project = found.ancestors().nth(3);
            let is_inside = env::current_dir().is_ok_and(|cwd| project.is_some_and(|project| cwd.starts_with(project)));
            if is_inside { format!("npx {BINARY}") } else { shown(&found) }
        }
        Some(found) if is_from_uv(&found) => format!("uv run {BINARY}"),
        Some(_) if find_program("cargo").is_some() => SUBCOMMAND.to_owned(),
        Some(_) => BINARY.to_owned(),
        None => own_path().map_or_else(|| BINARY.to_owned(), |path| shown(&path)),
    }
}

/// Whether other programs, such as an agent, will find the binary on their `PATH`.
pub fn is_on_path() -> bool {
    [SUBCOMMAND, BINARY].contains(&command()) && find_program(BINARY).is_some()
}

/// The binary's path from `root`, if it is installed there, as in `node_modules` or a virtual environment.
pub fn installed_below(root: &Path) -> Option<String> {
    let path = find_program(BINARY).or_else(own_path)?;
    crate::paths::from_disk(root, &path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

/// The path that this process was started by, which may be a link.
fn own_path() -> Option<PathBuf> {
    let typed = env::args_os().next().map(PathBuf::from).filter(|path| path.components().count() > 1);
    typed.or_else(|| env::current_exe().ok())
}

fn shown(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

/// `message` with each command in backticks spelt as this user can run it. It must hold no text of the user's.
pub fn in_hint(message: &str) -> String {
    respelt(message, "`")
}

/// The same for the examples of `--help`, in which a space comes before each command.
pub fn in_examples(examples: &str) -> String {
    respelt(examples, " ")
}

fn respelt(text: &str, before: &str) -> String {
    let [subcommand, binary] = [SUBCOMMAND, BINARY].map(|name| format!("{before}{name} "));
    if !(text.contains(&subcommand) || text.contains(&binary)) || command() == SUBCOMMAND {
        return text.to_owned();
    }
    text.replace(&subcommand, &binary).replace(&binary, &format!("{before}{} ", command()))
}
