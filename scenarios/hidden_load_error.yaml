# When a partition cannot be computed, lightgbm.dask returns its future instead of a model, and fails on that. So the
# report's root cause is unknown; like it, this one occurs only with the full data: an integer column has a missing
# value in a later file. Persisting the data first exposes such an error. Here the fix is a `dtype`.
title: lightgbm.dask hides a partition's error behind an AttributeError
source: https://github.com/lightgbm-org/LightGBM/issues/4347
tags: [report]
cluster: {engine: dask}
workload:
  script: scripts/hidden_load_error.py
  files: scripts/shards.py
cases:
  guessed_types:
    workload: {args: [guessed]}
    expect:
      verdict: failed
      reason: "'Future' object has no attribute 'get_params'"
      contains: Mismatched dtypes
  stated_types:
    workload: {args: [stated]}
