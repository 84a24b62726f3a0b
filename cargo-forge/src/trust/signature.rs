//! SSH signatures, made and checked by `ssh-keygen`, so that every key type and agent that it knows works.

use crate::error::{Context, Error, Result};
use crate::repo::Repo;
use crate::{files, process};
use std::path::PathBuf;
use std::process::Command;

pub const SIGNERS_PATH: &str = ".forge/allowed_signers";
const NAMESPACE: &str = "cargo-forge";

/// The lines of an `allowed_signers` file that list a key.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Signers(Vec<String>);

impl Signers {
    pub fn parse(file: Option<&[u8]>) -> Self {
        let text = String::from_utf8_lossy(file.unwrap_or_default());
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let mut lines: Vec<String> =
            lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect();
        lines.sort();
        Self(lines)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|line| format!("{line}\n")).collect()
    }

    /// The listed principal who made `signature`.
    pub fn signer(&self, message: &str, signature: &[u8]) -> Result<Option<String>> {
        let dir = files::scratch_dir("signature")?;
        files::write(&dir.path().join("signers"), self.text().as_bytes())?;
        files::write(&dir.path().join("signature"), signature)?;
        let keygen = |args: &[&str], input: &str| {
            let mut command = Command::new("ssh-keygen");
            command.current_dir(dir.path()).args(args).args(["-f", "signers", "-s", "signature"]);
            process::query(&mut command, input.into())
        };
        for principal in String::from_utf8_lossy(&keygen(&["-Y", "find-principals"], "")?.stdout).lines() {
            if keygen(&["-Y", "verify", "-n", NAMESPACE, "-I", principal], message)?.status.success() {
                return Ok(Some(principal.to_owned()));
            }
        }
        Ok(None)
    }
}

/// A private key, or the public half of one that an agent holds.
pub enum Key {
    File(PathBuf),
    Literal(String),
}

impl Key {
    /// The key that git signs commits with, if that is an SSH key.
    pub fn of_git(repo: &Repo) -> Option<Self> {
        let git = repo.git.as_ref().filter(|git| git.config("gpg.format").as_deref() == Some("ssh"))?;
        let key = git.config("user.signingkey")?;
        Some(match key.strip_prefix("key::").or(Some(&*key).filter(|key| key.starts_with("ssh-"))) {
            Some(literal) => Self::Literal(literal.to_owned()),
            None => Self::File(key.into()),
        })
    }

    pub fn sign(&self, message: &str) -> Result<Vec<u8>> {
        let dir = files::scratch_dir("sign")?;
        let key = match self {
            Self::File(path) => path.clone(),
            Self::Literal(text) => {
                files::write(&dir.path().join("key.pub"), text.as_bytes())?;
                dir.path().join("key.pub")
            }
        };
        let file = dir.path().join("decision");
        files::write(&file, message.as_bytes())?;
        let mut command = Command::new("ssh-keygen");
        if !process::interact(command.args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"]).arg(&key).arg(&file))?.success()
        {
            return Err(
                Error::new(format!("cannot sign with {}", key.display())).remedy("name a usable SSH key with --key")
            );
        }
        std::fs::read(dir.path().join("decision.sig")).cannot(|| "read the signature".into())
    }
}
