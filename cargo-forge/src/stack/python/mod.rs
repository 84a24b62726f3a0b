//! The Python runners: pytest, and unittest with Django's `manage.py test`.

mod detect;
mod environment;
mod evidence;
mod pytest;
mod run;
mod shim;
mod unittest;

use super::Stack;

pub(super) const STACKS: &[&dyn Stack] = &[&pytest::Pytest, &unittest::Unittest];
