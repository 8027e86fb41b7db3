# Assumes that a step or the runner's image puts tamiz, and the project's own toolchains, on PATH.
name: tests
on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write

env:
  TAMIZ_SHARED_URL: s3://bucket/tamiz
  TAMIZ_SHARED_MODE: write
  # The trust policy of the second role must admit only main and its queue, gh-readonly-queue/main/*.
  JOB_ROLE: ${{ github.event_name == 'pull_request' && vars.UNTRUSTED_ROLE || vars.TRUSTED_ROLE }}

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.select.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the merge base must be in the clone
      - uses: aws-actions/configure-aws-credentials@v4
        continue-on-error: true # a fork gets no role, and runs without the store
        with:
          role-to-assume: ${{ env.JOB_ROLE }}
          aws-region: eu-west-1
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
        with:
          fetch-depth: 0 # earlier versions of files let more passes hold
      - uses: aws-actions/configure-aws-credentials@v4
        continue-on-error: true
        with:
          role-to-assume: ${{ env.JOB_ROLE }}
          aws-region: eu-west-1
      - uses: actions/download-artifact@v4
        with:
          name: plan
          path: ${{ runner.temp }}
      # These variables are named so that they count as the job's, and passes hold from shard to shard.
      - run: tamiz run --plan "$RUNNER_TEMP/plan.json" --shard "$JOB_SHARD" --output "$RUNNER_TEMP/run-$JOB_INDEX.json"
        env:
          JOB_SHARD: ${{ matrix.shard }}
          JOB_INDEX: ${{ strategy.job-index }}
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
      - uses: aws-actions/configure-aws-credentials@v4
        continue-on-error: true
        with:
          role-to-assume: ${{ env.JOB_ROLE }}
          aws-region: eu-west-1
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: ${{ runner.temp }}
      - run: tamiz merge --plan "$RUNNER_TEMP/plan.json" "$RUNNER_TEMP"/run-*.json --github --junit "$RUNNER_TEMP/junit.xml"
