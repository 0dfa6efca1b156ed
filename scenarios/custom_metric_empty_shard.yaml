# Each worker calls a custom metric on its validation shard, even an empty one. XGBoost's built-in metrics handle that,
# and scikit-learn's raise. The workaround is to give every worker validation rows: a placeholder value for an empty
# shard would bias the mean over workers.
title: A custom metric ends the training when a worker has no validation rows
source: https://github.com/dmlc/xgboost/issues/9795
tags: [report]
cluster: {engine: dask}
workload:
  script: scripts/custom_metric_empty_shard.py
  files: scripts/pinned_parts.py
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
limits: {stall: 15s}
cases:
  on_one_worker:
    workload: {args: ["1"]}
    expect: {verdict: failed, reason: Found array with 0 sample(s), contains: has an empty DMatrix}
  on_both_workers:
    workload: {args: ["2"]}
