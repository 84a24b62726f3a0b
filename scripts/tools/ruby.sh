#!/bin/sh
# Makes sure that the trials have Ruby 3.1 or later with RSpec, minitest, rake, Bundler and RuboCop.
set -eu

has_everything() {
    for program in ruby rspec rake bundle rubocop; do
        command -v "$program" >/dev/null || return 1
    done
    ruby -e 'require "minitest/test_task"; exit Gem.ruby_version >= Gem::Version.new("3.1")' 2>/dev/null
}

has_everything && exit 0

packages="ruby ruby-rspec ruby-minitest rake bundler rubocop"
as_root=
[ "$(id -u)" -eq 0 ] || as_root="sudo -n"
# shellcheck disable=SC2086
if command -v apt-get >/dev/null && $as_root apt-get update -qq 2>/dev/null; then
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages >/dev/null
    has_everything && exit 0
fi

echo "Some trials need Ruby 3.1 or later. On Debian: apt-get install $packages" >&2
echo "Elsewhere, install Ruby and run: gem install rspec minitest rake bundler rubocop" >&2
exit 1
