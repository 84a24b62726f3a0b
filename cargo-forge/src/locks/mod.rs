//! Locks, for every stack alike: recording them, judging them, demanding their receipts, and putting them back.

pub mod acquire;
pub mod attributed;
mod compare;
mod explain;
mod judge;
pub mod merge;
mod moves;
pub mod projects;
pub mod receipts;
pub mod restore;
mod sealed;
mod select;
mod store;
mod texts;
mod uncovered;
pub mod verify;
pub mod wiring;
mod write;
pub mod write_bits;

pub use compare::Change;
pub use explain::{explain, explain_damage, explain_move};
pub use judge::{Breach, Cause, is_faithful, judge, newly_broken};
pub use moves::{Found, find_moves, is_same_test};
pub use projects::Project;
pub use sealed::Sealed;
pub use select::Selection;
pub use store::{Held, Store, Stored, decision_path, paths_of, record_path, signature_path, tests_by_id};
pub use texts::Texts;
pub use uncovered::uncovered;
pub use write::{Transaction, prune};
