//! The cargo runners.

pub(super) const STACKS: &[&dyn super::Stack] = &[];
