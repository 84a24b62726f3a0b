#!/bin/sh
# The Breaker's engine and guards are compiled on users' machines, so the workspace's own checks do not reach them.
set -eu
bundle=cargo-forge/bundle/breaker
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
rustfmt --check --edition 2024 "$bundle/lib.rs" "$bundle"/guards/*.rs
lint() { clippy-driver --crate-type lib --emit metadata --out-dir "$out" -D warnings "$@"; }
lint --edition 2024 "$bundle/lib.rs"
for guard in "$bundle"/guards/*.rs; do
    lint --edition 2015 -A dead_code "$guard"
    lint --edition 2024 -A dead_code "$guard"
done
