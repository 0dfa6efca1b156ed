# A worker that holds only validation rows gets an empty training matrix, and `_create_dmatrix` in dask/data.py leaves
# `feature_weights` out of it. That worker samples other columns and grows other trees, and its messages no longer
# match its peer's. The workaround is to give every worker training rows.
title: feature_weights break xgboost.dask when one worker has only validation rows
tags: [found]
cluster: {engine: dask}
workload:
  script: scripts/idle_worker.py
cases:
  on_one_worker:
    workload: {args: [one, '{"colsample_bynode": 0.5, "feature_weights": [9, 1, 1, 1, 1, 5]}']}
    expect: {verdict: failed, reason: Ring Allreduce failed}
  on_both:
    workload: {args: [both, '{"colsample_bynode": 0.5, "feature_weights": [9, 1, 1, 1, 1, 5]}']}
