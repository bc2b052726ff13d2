name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    name: ${{ matrix.target }}
    strategy:
      matrix:
        include:
          # An older Ubuntu, as a binary needs at least the glibc that it was built with.
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      ARCHIVE: bctl-${{ github.ref_name }}-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --release --locked
      - name: Check that it runs, and that its version is the tag's
        run: |
          test "$(target/release/bctl --version)" = "bctl ${GITHUB_REF_NAME#v}"
          target/release/bctl validate -f examples/quickstart
      - name: Pack
        run: |
          mkdir "$ARCHIVE"
          cp -R target/release/bctl LICENSE README.md completions "$ARCHIVE"
          tar -czf "$ARCHIVE.tar.gz" "$ARCHIVE"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: ${{ env.ARCHIVE }}.tar.gz
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
