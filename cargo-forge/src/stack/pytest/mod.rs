//! The pytest runners.

pub(super) const STACKS: &[&dyn super::Stack] = &[];
