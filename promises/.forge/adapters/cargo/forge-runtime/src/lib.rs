//! What tests locked by `cargo forge` depend on.
//!
//! ```ignore
//! use forge_runtime::adversarial;
//!
//! #[adversarial]
//! fn refunds_round_away_from_zero() {
//!     assert_eq!(tax(-1_000, 825), -83);
//! }
//! ```

#[cfg(feature = "bridge")]
pub mod bridge;
mod receipt;

pub use forge_macros::{adversarial, guard};
#[doc(hidden)]
pub use receipt::{Receipt, Returned};
