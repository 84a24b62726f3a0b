//! The engine behind the `cargo-forge` binary. The command line is the stable interface; these modules are public
//! only for the project's own tests and benchmarks.
#![doc(hidden)]

pub mod bundle;
pub mod config;
pub mod error;
pub mod files;
pub mod harden;
pub mod paths;
pub mod platform;
pub mod process;
pub mod seal;
pub mod severity;
pub mod stack;
pub mod tree;
