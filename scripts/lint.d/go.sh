#!/bin/sh
# gofmt and go vet, on the guard and the example projects.
set -eu

unformatted=$(gofmt -s -l adapters/go examples/go examples/challenge/graph-cycles cargo-forge/tests/gauntlet/go)
if [ -n "$unformatted" ]; then
    printf 'Run gofmt -s -w on:\n%s\n' "$unformatted" >&2
    exit 1
fi
go vet adapters/go/guard_test.go
(cd examples/go && go vet ./...)
(cd examples/challenge/graph-cycles/project && go vet ./...)
