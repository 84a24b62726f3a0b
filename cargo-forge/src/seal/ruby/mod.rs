//! Seals for Ruby.
