//! The engine behind the `cargo-forge` binary. The command line is the stable interface; the modules are private, so
//! that the compiler reports dead code.
#![doc(hidden)]

mod adapter;
mod audit;
mod backup;
mod bundle;
mod cli;
mod config;
mod copy;
mod error;
mod files;
mod git;
mod harden;
mod hook;
mod install;
pub mod internals;
mod invocation;
mod locks;
mod memo;
mod paths;
mod platform;
mod process;
mod prune;
mod repo;
mod report;
mod roles;
mod seal;
mod secrets;
mod severity;
mod stack;
mod syntax;
mod threads;
mod tree;
mod trust;
mod trusted;

pub use cli::main;

/// Room to recurse through the deepest syntax that is accepted. Only what is touched is ever allocated.
pub const STACK_BYTES: usize = 256 << 20;
