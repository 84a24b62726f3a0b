//! Searches for programs that fail. A [`plan::Plan`] says what can be called, and an [`executor::Executor`] calls it.
//!
//! It knows no language, and depends on nothing, since Rust's harness has a copy of it as a module.

pub mod event;
pub mod executor;
mod generate;
mod literals;
mod log;
mod mutate;
mod numbers;
pub mod plan;
pub mod program;
mod random;
pub mod search;
mod shrink;
#[cfg(test)]
mod tests;
mod text;
mod triage;
pub mod wire;
