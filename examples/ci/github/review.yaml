# Copy to .github/workflows/. A pull request gets a comment that says what it changes on each cluster.
# It needs no cluster and no secret. Fill in OWNER and CHECKSUM.
name: Review addons

on: pull_request

permissions:
  contents: read
  pull-requests: write

defaults:
  run:
    shell: bash

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          # The merge commit, and the base as its first parent.
          fetch-depth: 2
          persist-credentials: false
      - uses: azure/setup-helm@v4
      - uses: OWNER/bctl@v0.1.0
        with: {version: v0.1.0, sha256: CHECKSUM}
      - name: Review
        id: review
        run: |
          bctl validate
          bctl review --base HEAD^ -o markdown | tee "$RUNNER_TEMP/review.md" >> "$GITHUB_STEP_SUMMARY"
      - name: Comment
        # A fork's token cannot comment, so its review is only in the job's summary.
        if: ${{ !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/review.md" --edit-last --create-if-none
