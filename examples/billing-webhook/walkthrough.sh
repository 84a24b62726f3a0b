#!/bin/sh
# Takes a scratch copy of project/ from the first attack to the merged fix. Needs cargo-forge, pytest and git.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'cd /; rm -rf "$scratch"' EXIT
cp -R "$here/project" "$scratch/billing"
cd "$scratch/billing"
export XDG_STATE_HOME="$scratch/state" GIT_CONFIG_GLOBAL=/dev/null

step() { printf '\n# %s\n' "$1"; }
commit() { git add -A && git commit -q -m "$1"; }

# expect STATUS COMMAND...
expect() {
    wanted=$1 status=0
    shift
    printf '$ %s\n' "$*"
    "$@" || status=$?
    if [ "$status" -ne "$wanted" ]; then
        echo "expected exit $wanted, got $status" >&2
        exit 1
    fi
}

step "On main, the suite is green."
git init -q -b main
git config user.name Example
git config user.email example@example.com
expect 0 cargo-forge init
expect 0 pytest -q
commit "Receive payments"

step "On a branch, two attacks pass the proof gate and are locked."
git switch -q -c harden-webhook
cp "$here/attack/test_delivery.py" tests/
expect 0 cargo-forge prove tests/test_delivery.py
commit "Show a double credit and a crash"
expect 1 cargo-forge verify --base main

step "Expecting the double credit is no fix."
sed 's/== 900/== 1800/' "$here/attack/test_delivery.py" >tests/test_delivery.py
expect 3 cargo-forge verify --base main
expect 0 cargo-forge restore

step "Fixing the code is."
expect 0 git apply "$here/fix.patch"
commit "Credit each key once, and refuse an empty payload"
expect 0 cargo-forge verify --base main
expect 0 cargo-forge audit --base main

step "After the merge, the locks guard main."
git switch -q main
git merge -q --no-ff -m "Merge the webhook fixes" harden-webhook
expect 0 cargo-forge verify
git --no-pager log --graph --format=%s
