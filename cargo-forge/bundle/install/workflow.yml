# Written by `cargo forge install github`. List this file in CODEOWNERS: a pull request runs its own copy of it.
name: cargo forge

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    env:
      # The checkout is a merge into the base branch as it is now. The event may name an older commit.
      BASE: HEAD^1
      # Only the run that the label itself starts accepts unsigned approvals, so a later push needs the label again.
      UNSIGNED: ${{ github.event.action == 'labeled' && github.event.label.name == 'forge-approved' && '--accept-unsigned' || '' }}
    steps:
      # Before the checkout, so that nothing in the pull request has a say in what is installed.
      - name: Install cargo-forge
        env:
          SOURCE: @SOURCE@
          REVISION: @REVISION@
        run: >-
          cargo install --locked --rev "$REVISION" cargo-forge-harden
          --git "${SOURCE:?set the repository variable CARGO_FORGE_SOURCE to the git URL of cargo forge}"
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Check the seals, before any of the project's code runs
        run: cargo-forge check --base "$BASE" --format github ${UNSIGNED:+"$UNSIGNED"}
      - name: Audit the change
        run: cargo-forge audit --base "$BASE" --format github ${UNSIGNED:+"$UNSIGNED"}
      # Install the project's dependencies and test runners here.
      - name: Run the locked tests
        run: cargo-forge verify --base "$BASE" --format github ${UNSIGNED:+"$UNSIGNED"}
