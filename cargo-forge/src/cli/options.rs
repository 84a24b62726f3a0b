//! Arguments that several commands share.

use crate::error::Result;
use crate::locks::Selection;
use crate::repo::Repo;
use crate::trust::CheckOptions;

#[derive(clap::Args)]
pub struct Scope {
    /// Files, folders or test ids (FILE::TEST) to limit the command to
    #[arg(value_name = "PATH|ID")]
    paths: Vec<String>,
}

impl Scope {
    pub fn open(&self) -> Result<(Repo, Selection)> {
        let repo = Repo::here()?;
        let selection = Selection::parse(&repo, &self.paths)?;
        Ok((repo, selection))
    }
}

#[derive(clap::Args)]
pub struct Against {
    /// Check the change against the locks, policy and signers of this branch or commit
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Accept approvals that are not signed; no effect where the base lists signers
    #[arg(long)]
    accept_unsigned: bool,
}

impl Against {
    pub fn check_options(&self) -> CheckOptions {
        CheckOptions { base: self.base.clone(), accept_unsigned: self.accept_unsigned, staged: false }
    }
}

/// Refuses a blank reason.
pub fn reason(text: &str) -> std::result::Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("say why, in a few words")
}
