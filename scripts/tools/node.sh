#!/bin/sh
# Installs the JavaScript runners, formatter and checkers that the trials use into .tools/node.
set -eu
packages="@types/node@26.6.12 chai@6.3.0 jest@30.5.2 mocha@12.0.3 oxlint@1.99.0 prettier@3.10.3 typescript@7.1.2 vitest@4.1.12"

if ! command -v npm >/dev/null || ! node -e 'process.exit(Number(parseInt(process.versions.node) < 20))'; then
    echo "Some trials need Node.js 20.19 or later, with npm. Install it and run this again." >&2
    exit 1
fi

installed() {
    grep -qs "\"version\": \"${1##*@}\"" ".tools/node/node_modules/${1%@*}/package.json"
}
for package in $packages; do
    installed "$package" && continue
    mkdir -p .tools/node
    # shellcheck disable=SC2086
    exec npm install --prefix .tools/node --save-exact --no-audit --no-fund --loglevel error $packages
done
