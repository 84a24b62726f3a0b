//! The Breaker and Builder loop. `docs/harden.md` describes it.

pub mod apply;
pub mod auditor;
pub mod builtin;
pub mod challenge;
mod dropping;
pub mod evidence;
mod gate;
mod isolation;
pub mod lane;
pub mod lanes;
mod narrative;
mod patch;
mod prompts;
pub mod prove;
pub mod run;
pub mod state;
mod test_file;
mod withdraw;

pub use isolation::Isolation;
