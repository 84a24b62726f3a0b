//! The go runners.

pub(super) const STACKS: &[&dyn super::Stack] = &[];
