#!/bin/sh
# RuboCop, on the shims and the example projects.
set -eu

rubocop --config adapters/ruby/.rubocop.yml --cache false --format quiet \
    adapters/ruby examples/rspec examples/challenge/state-contamination \
    cargo-forge/tests/gauntlet/rspec/base cargo-forge/tests/gauntlet/minitest/base
