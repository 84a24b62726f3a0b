//! Who may make a decision, and signing it in their name.

use super::Ledger;
use super::signature::{Key, SIGNERS_PATH, Signers};
use crate::error::{Error, Result};
use crate::locks::{self, Transaction};
use crate::repo::Repo;
use forge_lock::store::Decision;
use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::Path;

/// Someone who may decide: the holder of a listed key, or, where none is listed, whoever is at a terminal.
pub struct Person {
    key: Option<Key>,
    signers: Signers,
    /// The decisions in history. One that is made again needs another name, or it would be taken for a replay.
    spent: HashSet<String>,
}

impl Person {
    pub fn identify(repo: &Repo, ledger: &Ledger, key: Option<&Path>) -> Result<Self> {
        let signers = ledger.signers()?;
        if signers.is_empty() && !std::io::stdin().is_terminal() {
            return Err(Error::new("this decision needs a person at a terminal").remedy(format!(
                "an agent can give its reasons with `cargo forge dispute ID --reason TEXT`; \
                 to decide from a script, commit a key to {SIGNERS_PATH} and pass --key"
            )));
        }
        let key =
            key.map(|path| Key::File(path.to_owned())).or_else(|| (!signers.is_empty()).then(|| Key::of_git(repo))?);
        if key.is_none() && !signers.is_empty() {
            return Err(Error::new(format!("{SIGNERS_PATH} lists signers, so this decision must be signed"))
                .remedy("pass --key FILE, or set git's gpg.format to ssh and user.signingkey to your key"));
        }
        let history =
            repo.git.as_ref().and_then(|git| git.ever_added(&["--all"], forge_lock::store::DECISIONS_DIR).ok());
        Ok(Self { key, signers, spent: history.into_iter().flatten().collect() })
    }

    pub fn decide(&self, transaction: &mut Transaction, decision: &Decision) -> Result<()> {
        let mut decision = Decision { step: transaction.step, ..decision.clone() };
        while self.spent.contains(&locks::decision_path(&decision.render().0)) {
            decision.reason += " (again)";
        }
        let (name, text) = decision.render();
        self.sign(transaction, &name, &text)
    }

    pub(super) fn sign(&self, transaction: &mut Transaction, name: &str, text: &str) -> Result<()> {
        let signature = self.key.as_ref().map(|key| key.sign(text)).transpose()?;
        if let Some(signature) = &signature
            && !self.signers.is_empty()
            && self.signers.signer(text, signature)?.is_none()
        {
            return Err(Error::new(format!("the committed {SIGNERS_PATH} does not list this key"))
                .remedy("sign with a listed key; a new signer counts once a listed one has approved and merged it"));
        }
        transaction.put_decision(name, text, signature);
        Ok(())
    }
}
