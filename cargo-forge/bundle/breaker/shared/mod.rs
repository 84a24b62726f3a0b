//! What the CLI and the search harness say to each other. Both compile this folder.

pub mod event;
pub mod plan;
pub mod program;
pub mod wire;
