//! Seals for Python.
