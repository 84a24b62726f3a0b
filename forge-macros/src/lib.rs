//! The `#[adversarial]` attribute and the guard macro.
