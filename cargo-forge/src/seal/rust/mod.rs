//! Seals for Rust.
