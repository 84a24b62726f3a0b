//! What sealing does the same way in every language.
//!
//! A language lowers its files to the canonical tree (`node`) and says what each piece of code leads to. `reach`
//! follows that from a test, `path` finds the paths in the code, and `data` turns those into sealed files.

pub mod data;
mod data_set;
mod node;
mod part;
pub mod path;
mod reach;
mod source;
mod words;

pub use data_set::DataSet;
pub use node::{Depth, Kind, Node, last_name, split_root};
pub use part::{Excerpt, Link, Part, adapter_part, data_folder};
pub use reach::{Graph, Name, Offer, Offers, Reach, Step};
pub use source::Source;
pub use words::among;
