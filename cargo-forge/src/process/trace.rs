//! What `--verbose` shows. Input, output and the environment are never logged.

use super::Ending;
use crate::report::one_line;
use crate::{platform, secrets};
use std::process::Command;
use std::time::Duration;

/// A prompt or an inline script may be an argument.
const LONGEST_ARGUMENT: usize = 300;

/// From now on, each child process is logged to standard error.
pub fn log_commands() {
    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(std::io::stderr);
    let _ = log.with_timer(tracing_subscriber::fmt::time::uptime()).with_target(false).with_level(false).try_init();
}

pub(super) fn starting(command: &Command) {
    tracing::debug!("running `{}`{}", command_line(command), folder(command));
}

pub(super) fn ended(command: &Command, ending: Ending, time: Duration) {
    tracing::debug!("`{}` {ending} after {time:.2?}", one_line(&command.get_program().to_string_lossy()));
}

fn folder(command: &Command) -> String {
    command.get_current_dir().map(|dir| format!(" in {}", one_line(&dir.to_string_lossy()))).unwrap_or_default()
}

fn command_line(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<String> = words.map(|word| word.to_string_lossy().into_owned()).collect();
    let shortened = |word: &String| match word.char_indices().nth(LONGEST_ARGUMENT) {
        Some((end, _)) => platform::quoted(&format!("{}…", &word[..end])),
        None => platform::quoted(word),
    };
    one_line(&Vec::from_iter(secrets::masked_arguments(&words).iter().map(shortened)).join(" "))
}
