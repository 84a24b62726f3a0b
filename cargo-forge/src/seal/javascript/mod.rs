//! Seals for JavaScript.
