//! The Ruby runners.

pub(super) const STACKS: &[&dyn super::Stack] = &[];
