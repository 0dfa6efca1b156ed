# A small validation set can leave a worker with none of its rows. XGBoost's `aucpr` refused an empty set, so that
# worker left, and the others reported only a failed allreduce. The metric was rewritten for 1.6. The report ran 1.3 on
# GPUs.
title: The aucpr metric ends the training when a worker has no validation rows
source: https://github.com/dmlc/xgboost/issues/6551
tags: [report]
stack: dask-2021
cluster: {engine: dask}
workload:
  script: scripts/aucpr_empty_shard.py
  files: scripts/pinned_parts.py
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
limits: {stall: 15s}
cases:
  xgboost_1.4:
    packages: {xgboost: 1.4.2}
    expect: {verdict: failed, reason: label set cannot be empty}
  xgboost_1.6:
    packages: {xgboost: 1.6.2}
