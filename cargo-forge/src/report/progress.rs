use super::text::one_line;
use indicatif::{ProgressBar, ProgressStyle};
use std::io::IsTerminal;
use std::time::Duration;

/// A line on standard error that says what is going on. It spins on a terminal, and is silent elsewhere.
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn start(activity: &str) -> Self {
        let is_watched = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self(is_watched.then(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>4} {wide_msg}");
            let bar = ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            bar.set_message(one_line(activity));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        }))
    }

    pub fn update(&self, activity: &str) {
        if let Some(bar) = &self.0 {
            bar.set_message(one_line(activity));
        }
    }

    /// A line that stays, in logs too.
    pub fn announce(&self, line: &str) {
        let print = || anstream::eprintln!("{}", one_line(line));
        match &self.0 {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.0 {
            bar.finish_and_clear();
        }
    }
}
