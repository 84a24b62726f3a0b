//! What locked Rust tests depend on.
