name: Install bctl
description: Puts a release of bctl on PATH, if its archive has a checksum that you name

inputs:
  version:
    description: The release's tag, such as v0.1.0
    required: true
  sha256:
    description: The archive's checksum, from the release's SHA256SUMS. Give one for each kind of runner, with spaces between
    required: true
  repository:
    description: The repository that has the release. By default it is this action's
    required: false

runs:
  using: composite
  steps:
    - shell: bash
      env:
        VERSION: ${{ inputs.version }}
        SHA256: ${{ inputs.sha256 }}
        REPOSITORY: ${{ inputs.repository || github.action_repository }}
      run: |
        case "$RUNNER_OS $RUNNER_ARCH" in
          "Linux X64") target=x86_64-unknown-linux-musl ;;
          "Linux ARM64") target=aarch64-unknown-linux-musl ;;
          "macOS X64") target=x86_64-apple-darwin ;;
          "macOS ARM64") target=aarch64-apple-darwin ;;
          *) echo "::error::there is no bctl for $RUNNER_OS on $RUNNER_ARCH"; exit 1 ;;
        esac
        name=bctl-$VERSION-$target
        cd "$(mktemp -d "$RUNNER_TEMP/bctl.XXXXXX")"
        curl --fail --silent --show-error --location --retry 3 --output archive.tar.gz \
          "$GITHUB_SERVER_URL/$REPOSITORY/releases/download/$VERSION/$name.tar.gz"
        found=$(openssl dgst -sha256 -r archive.tar.gz | cut -d ' ' -f 1)
        if ! grep --quiet --ignore-case --fixed-strings "$found" <<< "$SHA256"; then
          echo "::error::$name.tar.gz has the checksum $found, which is not among those given"
          exit 1
        fi
        tar -xzf archive.tar.gz
        echo "$PWD/$name" >> "$GITHUB_PATH"
