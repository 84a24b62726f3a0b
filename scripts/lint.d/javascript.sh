#!/bin/sh
# Lints, format-checks and type-checks the JavaScript adapters, and lints the JavaScript examples.
set -eu
PATH="$PWD/.tools/node/node_modules/.bin:$PATH"

oxlint --deny-warnings adapters/js examples/jest examples/challenge/schema-drift
prettier --log-level warn --print-width 120 --check adapters/js
tsc --project adapters/js
