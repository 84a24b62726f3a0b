//! The engine behind the `cargo-forge` binary. The command line is the stable interface; these modules are public
//! only for the project's own tests and benchmarks.
#![doc(hidden)]

pub mod adapter;
pub mod audit;
pub mod backup;
pub mod bundle;
pub mod cli;
pub mod config;
pub mod copy;
pub mod error;
pub mod files;
pub mod git;
pub mod harden;
pub mod hook;
pub mod install;
mod invocation;
pub mod locks;
pub mod memo;
pub mod paths;
pub mod platform;
pub mod process;
pub mod repo;
pub mod report;
pub mod roles;
pub mod seal;
pub mod secrets;
pub mod severity;
pub mod stack;
pub mod syntax;
pub mod threads;
pub mod tree;
pub mod trust;
pub mod trusted;

/// Room to recurse through the deepest syntax that is accepted. Only what is touched is ever allocated.
pub const STACK_BYTES: usize = 256 << 20;
