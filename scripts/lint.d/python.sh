#!/bin/sh
# Lints and type-checks the pytest adapter and the Python examples.
set -eu
PATH="$PWD/.tools/venv/bin:$PATH"
config=adapters/pytest/ruff.toml
set -- adapters/pytest examples/pytest examples/challenge/secret-redaction

ruff check --quiet --no-cache --config "$config" "$@"
ruff format --quiet --no-cache --config "$config" --diff "$@"
mypy --strict --cache-dir .tools/mypy-cache adapters/pytest
