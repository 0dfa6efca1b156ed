# Runs the scenarios in your repository's scenarios/ every night. Copy it to .github/workflows/, and set the
# repository variable WINDTHROW to what pip should install, such as git+https://HOST/OWNER/windthrow@COMMIT.
name: Fault injection

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  matrix:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - run: pip install "${WINDTHROW:?set the repository variable WINDTHROW}"
        env:
          WINDTHROW: ${{ vars.WINDTHROW }}
      - name: Prepare the runner for the local backend
        run: |
          sudo apt-get update && sudo apt-get install -y nftables libgomp1
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Fetch earlier nights
        uses: actions/cache/restore@v6
        with:
          path: |
            results/matrix
            results/.windthrow-results
          key: windthrow-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: windthrow-
      - run: windthrow matrix scenarios --refresh --label "$GITHUB_RUN_ID"
      - run: windthrow report --label "$GITHUB_RUN_ID"
        if: ${{ !cancelled() }}
      - run: cat results/report/report.md >> "$GITHUB_STEP_SUMMARY"
        if: ${{ !cancelled() }}
      - uses: actions/cache/save@v6
        if: ${{ !cancelled() }}
        with:
          path: |
            results/matrix
            results/.windthrow-results
          key: windthrow-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results
          path: results
          overwrite: true
