//! Seals for Go.
