# Each feature's bins are chosen by one worker, from its own rows alone. So the thresholds are not those of a local fit,
# and nor are the trees. The workaround is to round the features to so few values that every worker sees them all.
title: lightgbm.dask and plain LightGBM give different models for the same rows
source: https://github.com/lightgbm-org/LightGBM/issues/3835
tags: [report]
cluster: {engine: dask}
workload:
  script: scripts/bins_from_one_shard.py
  files: scripts/shards.py
  verify: scripts/as_expected.py
cases:
  continuous:
    workload: {args: [continuous]}
    expect: {verdict: wrong, reason: where a fit in one process gives}
  rounded:
    workload: {args: [rounded]}
