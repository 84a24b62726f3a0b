#!/bin/sh
# The Breaker's engine, guards and workers run on users' machines, so the workspace's own checks do not reach them.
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

workers=cargo-forge/bundle/workers
PATH="$PWD/.tools/venv/bin:$PWD/.tools/node/node_modules/.bin:$PATH"
ruff check --quiet --no-cache --config adapters/python/ruff.toml "$workers"
ruff format --quiet --no-cache --config adapters/python/ruff.toml --diff "$workers"
mypy --strict --no-error-summary --cache-dir .tools/mypy-cache "$workers/worker.py"
oxlint --deny-warnings "$workers"
prettier --log-level warn --print-width 120 --check "$workers"/*.cjs
tsc --ignoreConfig --noEmit --strict --checkJs --target es2023 --module node20 \
    --typeRoots .tools/node/node_modules/@types --types node "$workers"/*.cjs
