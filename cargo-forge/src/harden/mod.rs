//! The Breaker and Builder loop. `docs/harden.md` describes it.

pub mod apply;
pub mod auditor;
pub mod builtin;
pub mod challenge;
mod copy;
pub mod evidence;
mod gate;
mod isolation;
pub mod lane;
pub mod lanes;
mod narrative;
mod prompts;
pub mod prove;
pub mod run;
mod snapshot;
pub mod state;
mod withdraw;

pub use isolation::Isolation;
