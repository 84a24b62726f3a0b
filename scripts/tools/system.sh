#!/bin/sh
# Makes sure that the trials have bubblewrap, ssh-keygen and a few common programs.
set -eu
packages=
for need in bwrap:bubblewrap ssh-keygen:openssh-client script:bsdutils ps:procps perl:perl git:git; do
    command -v "${need%:*}" >/dev/null || packages="$packages ${need#*:}"
done
[ -n "$packages" ] || exit 0

as_root=
[ "$(id -u)" -eq 0 ] || as_root="sudo -n"
# shellcheck disable=SC2086
if ! { $as_root apt-get update -qq && $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $packages; } >/dev/null; then
    echo "Some trials need these Debian packages, or their like:$packages" >&2
    exit 1
fi
