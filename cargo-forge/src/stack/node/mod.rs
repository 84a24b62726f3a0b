//! The JavaScript runners.

pub(super) const STACKS: &[&dyn super::Stack] = &[];
