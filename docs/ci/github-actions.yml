# Assumes that a step or the runner's image puts tamiz, and the project's own toolchains, on PATH.
name: tests
on:
  pull_request:
  push:
    branches: [main]

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.select.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the merge base must be in the clone
      - uses: actions/cache/restore@v4
        with:
          path: .tamiz
          key: tamiz-${{ github.run_id }}
          restore-keys: tamiz-
      - id: select
        run: |
          tamiz select --output "$RUNNER_TEMP/plan.json"
          echo "matrix=$(tamiz matrix --plan "$RUNNER_TEMP/plan.json" --target 10m)" >>"$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: ${{ runner.temp }}/plan.json

  test:
    needs: plan
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: plan
          path: ${{ runner.temp }}
      - run: tamiz run --plan "$RUNNER_TEMP/plan.json" --shard "$SHARD" --output "$RUNNER_TEMP/run-$INDEX.json"
        env:
          SHARD: ${{ matrix.shard }}
          INDEX: ${{ strategy.job-index }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: run-${{ strategy.job-index }}
          path: ${{ runner.temp }}/run-*.json

  # Make this job the required check: it fails if any shard is lost.
  merge:
    needs: [plan, test]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: .tamiz
          key: tamiz-${{ github.run_id }}
          restore-keys: tamiz-
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: ${{ runner.temp }}
      - run: tamiz merge --plan "$RUNNER_TEMP/plan.json" "$RUNNER_TEMP"/run-*.json --github --junit "$RUNNER_TEMP/junit.xml"
      # Saved after a failure too, so that the failed tests run again.
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: .tamiz
          key: tamiz-${{ github.run_id }}-${{ github.run_attempt }}
