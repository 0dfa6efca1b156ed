name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

env:
  LABEL: nightly-${{ github.run_id }}

jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        backend: [local, docker, kind]
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/machine
      # The step's limit is below the job's, so that the cells which did finish are still uploaded.
      - run: make matrix BACKEND=${{ matrix.backend }} SHARD=${{ matrix.shard }}/4 ARGS='--refresh --without heavy'
        timeout-minutes: 105
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.backend }}-${{ matrix.shard }}
          path: results
          overwrite: true
          retention-days: 14

  slow-tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/machine
      - run: make test-slow SHARD=${{ matrix.shard }}/3

  backend-tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        backend: [docker, kind]
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/machine
      - run: make test-docker ARGS='-m ""'
        if: matrix.backend == 'docker'
      - run: make test-kind ARGS='-m ""'
        if: matrix.backend == 'kind'

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - uses: actions/cache/restore@v6
        with:
          path: results/history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          path: results/shards
      - run: make history
      - uses: actions/cache/save@v6
        with:
          path: results/history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
      - run: make report BACKENDS='local docker kind'
      - run: make summary >> "$GITHUB_STEP_SUMMARY"
        if: ${{ !cancelled() }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report
          path: results/report
          overwrite: true
