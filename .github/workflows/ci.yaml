name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

env:
  # The crate's `rust-version`, so that a new lint cannot fail an old commit.
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rustfmt,clippy
      - uses: Swatinem/rust-cache@v2
      - name: Put conda on PATH, for the tests to install Helm and a control plane with
        run: echo "$CONDA/condabin" >> "$GITHUB_PATH"
      - name: Allow user namespaces, in which a test plays a pod
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  install:
    name: Install from the crate (${{ matrix.runner }})
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo package --locked --no-verify
      - name: Build and run it away from the checkout
        run: |
          tar -xzf target/package/bctl-*.crate -C "$RUNNER_TEMP"
          cd "$RUNNER_TEMP"/bctl-*
          cargo install --locked --debug --path .
          bctl validate -f examples/quickstart
