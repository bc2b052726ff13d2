# Copy to .github/workflows/addons.yaml. A pull request gets its plan as a comment. A push to main
# is planned again, and that very plan is applied once the `prod` environment's reviewers approve.
#
#   Variable BCTL_SOURCE       the git URL to build bctl from
#   Secret   KUBECONFIG_PLAN   a kubeconfig that can only read
#   Secret   KUBECONFIG_APPLY  one that can write; keep it in the `prod` environment
name: addons

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: addons-${{ github.ref }}

defaults:
  run:
    shell: bash

env:
  BCTL_SOURCE: ${{ vars.BCTL_SOURCE }}

jobs:
  plan:
    # A fork's pull request gets no secrets.
    if: ${{ !github.event.pull_request.head.repo.fork }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    outputs:
      has-changes: ${{ steps.plan.outputs.has-changes }}
      ids: ${{ steps.plan.outputs.ids }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - run: cargo install --locked --git "$BCTL_SOURCE" bctl
      - name: Plan
        id: plan
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG_PLAN }}
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printenv KUBECONFIG_TEXT > "$KUBECONFIG")
          status=0
          bctl plan --all-clusters --detailed-exitcode -o markdown > plan.md || status=$?
          cat plan.md >> "$GITHUB_STEP_SUMMARY"
          case $status in
            0) echo "has-changes=false" >> "$GITHUB_OUTPUT" ;;
            2) echo "has-changes=true" >> "$GITHUB_OUTPUT" ;;
            *) exit "$status" ;;
          esac
          echo "ids=$(sed -n 's/^PLAN_ID: .\([0-9a-f]*\).*/\1/p' plan.md | paste -sd, -)" >> "$GITHUB_OUTPUT"
      - name: Comment
        # A plan that failed is posted too, with its error.
        if: ${{ !cancelled() && github.event_name == 'pull_request' && steps.plan.outcome != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none

  apply:
    needs: plan
    if: ${{ github.event_name == 'push' && needs.plan.outputs.has-changes == 'true' }}
    runs-on: ubuntu-latest
    environment: prod
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - run: cargo install --locked --git "$BCTL_SOURCE" bctl
      - name: Apply
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG_APPLY }}
          PLAN_IDS: ${{ needs.plan.outputs.ids }}
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printenv KUBECONFIG_TEXT > "$KUBECONFIG")
          bctl apply --all-clusters --expect "$PLAN_IDS" -o markdown | tee -a "$GITHUB_STEP_SUMMARY"
