#!/bin/sh
# gofmt and go vet, on the guard, the Breaker's worker and the example projects.
set -eu

unformatted=$(gofmt -s -l adapters/go cargo-forge/bundle/workers/go \
    examples/go examples/challenge/graph-cycles cargo-forge/tests/gauntlet/go)
if [ -n "$unformatted" ]; then
    printf 'Run gofmt -s -w on:\n%s\n' "$unformatted" >&2
    exit 1
fi
go vet adapters/go/guard_test.go
(cd cargo-forge/bundle/workers/go && GO111MODULE=off go vet .)
(cd examples/go && go vet ./...)
(cd examples/challenge/graph-cycles/project && go vet ./...)
