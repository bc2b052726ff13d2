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
          # With musl, the binary is static.
          - {target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      ARCHIVE: bctl-${{ github.ref_name }}-${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/bctl
      CARGO_BUILD_TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$CARGO_BUILD_TARGET"
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes musl-tools
          echo "CC_${CARGO_BUILD_TARGET//-/_}=musl-gcc" >> "$GITHUB_ENV"
      - run: cargo build --release --locked
      - name: Check that it is static
        if: runner.os == 'Linux'
        run: file "$BINARY" | grep -E 'static(ally|-pie) linked'
      - name: Check that it runs, and that its version is the tag's
        run: |
          test "$("$BINARY" --version)" = "bctl ${GITHUB_REF_NAME#v}"
          "$BINARY" validate -f examples/quickstart
      - name: Pack
        run: |
          mkdir "$ARCHIVE"
          cp -R "$BINARY" LICENSE README.md completions "$ARCHIVE"
          tar -czf "$ARCHIVE.tar.gz" "$ARCHIVE"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: ${{ env.ARCHIVE }}.tar.gz
          if-no-files-found: error

  image:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: "*-linux-musl"
          merge-multiple: true
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: |
          mkdir -p dist/amd64 dist/arm64
          tar -xzf bctl-*-x86_64-*.tar.gz --strip-components 1 -C dist/amd64
          tar -xzf bctl-*-aarch64-*.tar.gz --strip-components 1 -C dist/arm64
          docker buildx build --platform linux/amd64,linux/arm64 --push --tag "ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME" .

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: "*-{musl,darwin}"
          merge-multiple: true
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
