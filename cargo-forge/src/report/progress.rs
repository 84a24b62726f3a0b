use super::text::one_line;
use indicatif::{ProgressBar, ProgressStyle};
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::Duration;

/// A line on standard error that says what is going on. It spins on a terminal, and by default is silent elsewhere.
pub struct Progress {
    bar: Option<ProgressBar>,
    log: Option<Mutex<Log>>,
}

struct Log {
    file: File,
    last: String,
}

impl Progress {
    pub fn start(activity: &str) -> Self {
        let is_watched = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let bar = is_watched.then(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>4} {wide_msg}");
            let bar = ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            bar.set_message(one_line(activity));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        });
        Self { bar, log: None }
    }

    /// For long work: every step goes to `file`, and to standard error where that is no terminal.
    pub fn logged(activity: &str, file: File) -> Self {
        let mut progress = Self::start(activity);
        progress.log = Some(Mutex::new(Log { file, last: String::new() }));
        progress
    }

    /// Logs `line` unless it repeats the last one. Returns whether it was logged.
    fn log_if_new(&self, line: &str) -> bool {
        let Some(mut log) = self.log.as_ref().and_then(|log| log.lock().ok()) else { return false };
        let is_new = std::mem::replace(&mut log.last, line.to_owned()) != line;
        if is_new {
            let _ = writeln!(log.file, "{} {}", jiff::Timestamp::now().strftime("%FT%TZ"), one_line(line));
        }
        is_new
    }

    pub fn update(&self, activity: &str) {
        match (&self.bar, self.log_if_new(activity)) {
            (Some(bar), _) => bar.set_message(one_line(activity)),
            (None, true) => anstream::eprintln!("{}", one_line(activity)),
            (None, false) => {}
        }
    }

    /// Prints a permanent line, and logs it.
    pub fn announce(&self, line: &str) {
        let print = || anstream::eprintln!("{}", one_line(line));
        self.log_if_new(line);
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
