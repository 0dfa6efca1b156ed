# XGBoost 1.7.5 had a fast path for data without missing values, and each worker chose it by its local rows. A worker
# that took it skipped an allreduce that the other waited for, and both blocked until the timeout, which is reduced here
# from 30 minutes to 10 seconds. It was fixed in 1.7.6.
title: Missing values on only one worker break xgboost.dask's training
source: https://github.com/dmlc/xgboost/issues/9271
tags: [report]
stack: dask-2023
cluster: {engine: dask}
workload:
  script: scripts/uneven_missing_values.py
  files: scripts/pinned_parts.py
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
limits: {total: 2m}
cases:
  xgboost_1.7.5:
    packages: {xgboost: 1.7.5}
    expect: {verdict: failed, reason: Poll timeout}
  xgboost_1.7.6: {}
