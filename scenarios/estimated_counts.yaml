# Workers exchange sums of gradients and hessians, but no counts. So a leaf's row count is estimated from its share of
# the hessians, which is inexact when they vary between rows. Only single-worker training records exact counts.
title: A distributed LightGBM classifier records wrong row counts in its trees
source: https://github.com/lightgbm-org/LightGBM/issues/4220
tags: [report]
cluster: {engine: dask}
workload:
  script: scripts/estimated_counts.py
  files: scripts/shards.py
  verify: scripts/as_expected.py
cases:
  two_workers:
    expect: {verdict: wrong, reason: a leaf's recorded rows}
  one_worker:
    cluster: {workers: 1}
