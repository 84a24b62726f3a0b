//! What the shims call; `adapters/README.md` is the protocol.

use super::leave_to_exit;
use crate::adapter::{finish, start};
use crate::error::Exit;
use crate::report::Report;
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Adapter {
    Start {
        stack: String,
        #[arg(long)]
        no_tests: bool,
    },
    Finish {
        stack: String,
        #[arg(long)]
        receipts: PathBuf,
        /// The adapters of a store in format 1 pass it.
        #[arg(long = "whole")]
        _whole: bool,
    },
}

impl Adapter {
    pub fn run(self) -> Exit {
        let outcome = match &self {
            Self::Start { stack, no_tests } => start(stack, !no_tests),
            Self::Finish { stack, receipts, .. } => finish(stack, receipts),
        };
        let mut report = outcome.unwrap_or_else(Report::from);
        let message = if report.exit() == Exit::Good { String::new() } else { report.plain_text() };
        let mut answer = std::mem::take(&mut report.data);
        answer.extend([("exit_code".to_owned(), json!(report.exit() as u8)), ("message".to_owned(), json!(message))]);
        let line = serde_json::to_string(&answer).unwrap_or_default() + "\n";
        let _ = std::io::stdout().write_all(line.as_bytes());
        leave_to_exit(answer);
        report.exit()
    }
}
