//! The Breaker and Builder loop.

pub mod builtin;
pub mod lane;
