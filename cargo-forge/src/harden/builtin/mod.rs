//! The Breaker that needs no model.
