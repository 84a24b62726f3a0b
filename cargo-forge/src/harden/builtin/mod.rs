//! The Breaker that needs no model.

use super::lane::{Attack, Breaker, Brief};
use crate::error::{Error, Result};

pub struct Builtin;

impl Breaker for Builtin {
    fn name(&self) -> &str {
        "builtin"
    }

    fn attacks(&self, stack: &str) -> bool {
        stack == "cargo"
    }

    fn attack(&self, _brief: &Brief<'_>) -> Result<Attack> {
        Err(Error::new("the built-in Breaker has no search yet"))
    }
}
