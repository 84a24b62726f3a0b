# The project's own tests. CONTRIBUTING.md says why each system runs a different share of them.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  unix:
    name: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: "20"
      - uses: ruby/setup-ruby@v1
        with:
          ruby-version: "3.1"
      # scripts/tools takes Go, actionlint and nextest from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install Rust
        run: |
          rustup toolchain install stable --profile minimal --component clippy,rustfmt
          rustup default stable
      # The versions that Debian 12 has, on which the trials and the RuboCop config were written.
      - name: Install the Ruby runners
        run: gem install --no-document 'rspec:~>3.12.0' 'minitest:~>5.17.0' 'rubocop:~>1.39.0'

      # Ubuntu's AppArmor policy denies bubblewrap the user namespaces that the sandbox's trials need.
      - name: Allow bubblewrap
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - if: runner.os == 'Linux'
        run: scripts/test
      - if: runner.os == 'Linux'
        run: scripts/lint

      # Not scripts/test, which demands bubblewrap. The trials that need it are reported as ignored.
      - name: Install the other runners
        if: runner.os == 'macOS'
        run: |
          cargo fetch --locked
          for name in ruby node go rust python; do sh "scripts/tools/$name.sh"; done
      - if: runner.os == 'macOS'
        run: cargo test --locked --workspace --no-fail-fast

  windows:
    runs-on: windows-latest
    timeout-minutes: 45
    steps:
      # Snapshots and bundled files are compared byte for byte, and cargo-forge/bundle has symbolic links.
      - name: Check files out as they are committed
        run: |
          git config --global core.autocrlf false
          git config --global core.symlinks true
          git config --global core.longpaths true
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install stable --profile minimal
          rustup default stable
      - run: cargo test --locked --workspace --lib --no-fail-fast
      - run: cargo run --locked --package cargo-forge-harden --bin cargo-forge -- --version
