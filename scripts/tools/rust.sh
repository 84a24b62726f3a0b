#!/bin/sh
# Makes sure that the trials have nextest, and that cargo has downloaded the crates that their projects use.
set -eu
PATH="$PWD/.tools/bin:$PATH"

mkdir -p .tools/crates/src
: > .tools/crates/src/lib.rs
cat > .tools/crates/Cargo.toml <<'END'
[package]
name = "trial-crates"
edition = "2021"

[workspace]

[dependencies]
rstest = { version = "0.26", default-features = false }
tokio = { version = "1", features = ["macros", "rt"] }
# The trials resolve these afresh and offline, so the newest releases must be at hand.
forge-lock-runtime = { path = "../../forge-runtime", features = ["bridge"] }
END
rm -f .tools/crates/Cargo.lock
cargo fetch --quiet --manifest-path .tools/crates/Cargo.toml

command -v cargo-nextest >/dev/null && exit 0
if ! command -v micromamba >/dev/null; then
    echo "Some trials need cargo-nextest. Install it, or install micromamba and run this again." >&2
    exit 1
fi
micromamba create --yes --quiet --prefix "$PWD/.tools/nextest" --channel conda-forge 'cargo-nextest=0.9'
mkdir -p .tools/bin
ln -sf ../nextest/bin/cargo-nextest .tools/bin/cargo-nextest
