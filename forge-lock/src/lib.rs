//! What the `cargo forge` binary and its macros must agree on: digests, the lock store's format, and how Rust
//! source is read. Users compile this crate into their test builds, so it stays small and needs no serde.

mod digest;
pub mod store;

pub use digest::{Digest, Hasher};
