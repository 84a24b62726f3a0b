use super::Aim;
use crate::error::{Error, Result};
use crate::harden::lane::{Attack, Brief};
pub fn language_of(_: &str) -> Option<()> {
    None
}
pub(super) fn attack(_: &Brief<'_>, _: Aim) -> Result<Attack> {
    Err(Error::new("no"))
}
