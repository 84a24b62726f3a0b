//! Questions for the person at the terminal. They go to standard error, so that standard output stays a report.

use crate::error::{Context, Result};

/// The answer, trimmed. The end of input is an empty answer.
pub fn ask(question: &str) -> Result<String> {
    anstream::eprint!("{question} ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).cannot(|| "read the answer".into())?;
    crate::process::check_interrupt()?;
    Ok(answer.trim().to_owned())
}

pub fn confirm(question: &str) -> Result<bool> {
    Ok(matches!(ask(&format!("{question} [y/N]"))?.to_lowercase().as_str(), "y" | "yes"))
}
