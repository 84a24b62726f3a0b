use super::anchor::Anchor;
use super::signature::{SIGNERS_PATH, Signers};
use super::{CheckOptions, Shadow};
use crate::error::Result;
use crate::locks::{decision_path, signature_path};
use crate::tree::Tree;
use forge_lock::store::DECISIONS_DIR;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

/// Checks that a person authorised a decision which the anchor does not have.
pub(super) struct Authority<'a> {
    tree: &'a Tree,
    options: &'a CheckOptions,
    anchor: &'a Anchor,
    shadow: &'a Shadow,
    signers: OnceCell<Result<Signers>>,
    verdicts: RefCell<HashMap<String, bool>>,
}

impl<'a> Authority<'a> {
    pub fn new(tree: &'a Tree, options: &'a CheckOptions, anchor: &'a Anchor, shadow: &'a Shadow) -> Self {
        Self { tree, options, anchor, shadow, signers: OnceCell::new(), verdicts: RefCell::default() }
    }

    pub fn signers(&self) -> Result<&Signers> {
        let read = || Ok(Signers::parse(self.anchor.policy_file(SIGNERS_PATH)?.as_deref()));
        self.signers.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    pub fn accepts_unsigned(&self) -> Result<bool> {
        Ok(self.options.accept_unsigned && self.signers()?.is_empty())
    }

    pub fn backs(&self, name: &str, text: &str) -> Result<bool> {
        if let Some(verdict) = self.verdicts.borrow().get(name) {
            return Ok(*verdict);
        }
        let is_local = self.anchor.base.is_none();
        let verdict = (is_local && self.shadow.witnessed(name))
            || self.accepts_unsigned()?
            || (self.signer(name, text)?.is_some() && !self.is_spent(name)?)
            || (is_local && self.is_in_history(name)?);
        self.verdicts.borrow_mut().insert(name.to_owned(), verdict);
        Ok(verdict)
    }

    pub fn signer(&self, name: &str, text: &str) -> Result<Option<String>> {
        match self.tree.bytes(&signature_path(name))? {
            Some(signature) if !self.signers()?.is_empty() => self.signers()?.signer(text, &signature),
            _ => Ok(None),
        }
    }

    /// Whether the base once had the decision and has dropped it, so that this is a replay.
    fn is_spent(&self, name: &str) -> Result<bool> {
        let (Some(base), Some((git, _))) = (&self.anchor.base, &self.anchor.commit) else { return Ok(false) };
        let path = decision_path(name);
        Ok(git.ever_added(&[&base.tip], DECISIONS_DIR)?.contains(&path) && !self.anchor.tip_files()?.contains(&path))
    }

    /// A merge or a rebase puts other commits' decisions into the work tree before HEAD has them.
    fn is_in_history(&self, name: &str) -> Result<bool> {
        let Some((git, _)) = &self.anchor.commit else { return Ok(false) };
        Ok(git.ever_added(&["--all", "--reflog", "MERGE_HEAD"], DECISIONS_DIR)?.contains(&decision_path(name)))
    }

    /// Tells the user how to have a decision authorised.
    pub fn remedy(&self) -> Result<String> {
        Ok(match (&self.anchor.base, self.signers()?.is_empty()) {
            (None, _) => {
                "run `cargo forge restore` to undo it; a person can accept it with `cargo forge approve`".into()
            }
            (Some(_), true) => "a maintainer who has read this change passes --accept-unsigned".into(),
            (Some(base), false) => {
                format!("a signer whom {SIGNERS_PATH} lists at {0} runs `cargo forge approve --base {0}`", base.name)
            }
        })
    }
}
