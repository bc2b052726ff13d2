# Copy to .github/workflows/. It fails when a cluster is not as main says, with the differences in its
# summary. Fill in OWNER and CHECKSUM.
#
#   Secret KUBECONFIG_PLAN   a kubeconfig that can only read
name: Drift

on:
  schedule:
    - cron: 17 6 * * *
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: OWNER/bctl@v0.1.0
        with: {version: v0.1.0, sha256: CHECKSUM}
      - name: Plan
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG_PLAN }}
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printenv KUBECONFIG_TEXT > "$KUBECONFIG")
          bctl plan --all-clusters --rerender --detailed-exitcode -o markdown >> "$GITHUB_STEP_SUMMARY"
