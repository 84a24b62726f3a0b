#!/bin/sh
# Makes sure that the trials have Go 1.25 or later and actionlint: those on PATH, or conda-forge's in .tools/go.
set -eu
PATH="$PWD/.tools/go/bin:$PATH"

minor=$(GOTOOLCHAIN=local go version 2>/dev/null | sed -n 's/^go version go1\.\([0-9]*\).*/\1/p')
set --
[ "${minor:-0}" -ge 25 ] || set -- go-nocgo=1.26.3
command -v actionlint >/dev/null || set -- "$@" actionlint=1.7.12
[ $# -gt 0 ] || exit 0

if ! command -v micromamba >/dev/null; then
    echo "Some trials need Go 1.25 or later and actionlint. Install both, or install micromamba and run this again." >&2
    exit 1
fi

if [ -d .tools/go/conda-meta ]; then action=install; else action=create; fi
micromamba "$action" --yes --quiet --prefix "$PWD/.tools/go" --channel conda-forge "$@"
