#!/bin/sh
# Lints and type-checks the pytest adapter and the Python examples.
set -eu
PATH="$PWD/.tools/venv/bin:$PATH"
config=adapters/python/ruff.toml

ruff_on() {
    ruff check --quiet --no-cache --config "$config" "$@"
    ruff format --quiet --no-cache --config "$config" --diff "$@"
}

ruff_on adapters/python cargo-forge/bundle/copy
ruff_on --target-version py310 scripts/clients examples/pytest examples/billing-webhook examples/challenge/secret-redaction
mypy --strict --cache-dir .tools/mypy-cache adapters/python cargo-forge/bundle/copy scripts/clients
