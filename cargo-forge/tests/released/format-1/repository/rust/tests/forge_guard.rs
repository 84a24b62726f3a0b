//! Written by `cargo forge init`. The build fails here when a locked test of this package is changed or gone.
forge_runtime::guard!();
