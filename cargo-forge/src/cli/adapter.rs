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
    },
    Finish {
        stack: String,
        #[arg(long)]
        receipts: PathBuf,
        #[arg(long)]
        whole: bool,
    },
}

impl Adapter {
    pub fn run(self) -> Exit {
        let outcome = match &self {
            Self::Start { stack } => start(stack),
            Self::Finish { stack, receipts, whole } => finish(stack, receipts, *whole),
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
