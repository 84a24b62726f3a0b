#!/bin/sh
# Installs pytest, its plugins and the Python linters into .tools/venv.
set -eu
venv=.tools/venv
wanted=scripts/tools/python-requirements.txt

if cmp -s "$wanted" "$venv/installed.txt" && "$venv/bin/pytest" --version >/dev/null 2>&1; then
    exit 0
fi
is_usable() {
    "$1" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}
# A distribution's optimised build starts pytest a fifth faster than pyenv's, and the trials start it about 900 times.
python=/usr/bin/python3
is_usable "$python" || python=python3
if ! is_usable "$python"; then
    echo "The tests need Python 3.11 or later with its venv module (Debian: apt-get install python3-venv)." >&2
    exit 1
fi
"$venv/bin/pip" --version >/dev/null 2>&1 || "$python" -m venv --clear "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$wanted"
cp "$wanted" "$venv/installed.txt"
