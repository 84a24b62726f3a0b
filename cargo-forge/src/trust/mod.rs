//! Checks changes to the store against a trusted version of it. Whoever can edit a test can edit its lock, so that
//! version, the anchor, is one that a change cannot reach: a base commit, or HEAD and the shadow.

mod anchor;
pub mod approval;
mod approved;
mod authority;
mod inspection;
mod last_pass;
mod ledger;
pub mod lock;
mod person;
mod policy;
pub mod recover;
pub mod release;
mod review;
mod shadow;
pub mod signature;
mod stashed;
pub mod upgrade;

pub use inspection::Inspection;
pub use last_pass::LastPass;
pub use ledger::Ledger;
pub use person::Person;
pub use shadow::Shadow;

/// What a command judges, and against what.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CheckOptions {
    pub base: Option<String>,
    /// Judge the index in place of the work tree.
    pub staged: bool,
    /// A maintainer vouches for this exact change. It has no effect where signers are listed.
    pub accept_unsigned: bool,
}
