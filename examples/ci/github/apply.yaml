# Copy to .github/workflows/. A push to main is planned, and that very plan is applied once the
# reviewers of the `prod` environment approve. Fill in OWNER and CHECKSUM.
#
#   Secret KUBECONFIG_PLAN    a kubeconfig that can only read
#   Secret KUBECONFIG_APPLY   one that can write; keep it in the `prod` environment
name: Apply addons

on:
  push:
    branches: [main]

permissions:
  contents: read

concurrency: apply-addons

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      has-changes: ${{ steps.plan.outputs.has-changes }}
      ids: ${{ steps.plan.outputs.ids }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: OWNER/bctl@v0.1.0
        with: {version: v0.1.0, sha256: CHECKSUM}
      - name: Plan
        id: plan
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG_PLAN }}
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printenv KUBECONFIG_TEXT > "$KUBECONFIG")
          status=0
          bctl plan --all-clusters --detailed-exitcode -o markdown > "$RUNNER_TEMP/plan.md" || status=$?
          cat "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"
          case $status in
            0) echo "has-changes=false" >> "$GITHUB_OUTPUT" ;;
            2) echo "has-changes=true" >> "$GITHUB_OUTPUT" ;;
            *) exit "$status" ;;
          esac
          echo "ids=$(sed -n 's/^PLAN_ID: .\([0-9a-f]*\).*/\1/p' "$RUNNER_TEMP/plan.md" | paste -sd, -)" >> "$GITHUB_OUTPUT"

  apply:
    needs: plan
    if: ${{ needs.plan.outputs.has-changes == 'true' }}
    runs-on: ubuntu-latest
    environment: prod
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: OWNER/bctl@v0.1.0
        with: {version: v0.1.0, sha256: CHECKSUM}
      - name: Apply
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG_APPLY }}
          PLAN_IDS: ${{ needs.plan.outputs.ids }}
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printenv KUBECONFIG_TEXT > "$KUBECONFIG")
          bctl apply --all-clusters --expect "$PLAN_IDS" -o markdown | tee -a "$GITHUB_STEP_SUMMARY"
