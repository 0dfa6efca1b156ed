# A DaskDMatrix stores which worker holds each part. When that worker restarts at another address, XGBoost 1.7 pins a
# training task to the old one, and blocks forever. XGBoost 3 raises an error. The workaround is to create the matrix
# just before training.
title: xgboost.dask hangs when a worker that holds data is replaced
source: https://github.com/dmlc/xgboost/issues/9420
tags: [report, process, headline]
stack: dask-2023
cluster: {engine: dask}
workload:
  script: scripts/dask_worker_restart.py
  metric: {pattern: 'rmse=(\S+)'}
faults:
  - {kind: kill, node: worker-1, replace_after: 0s, at: {log: the matrix is ready}}
limits: {stall: 30s}
cases:
  old_matrix:
    workload: {args: [old]}
    expect: {verdict: hung, contains: "a training task is in the state no-worker"}
  old_matrix_today:
    stack: dask-latest
    workload: {args: [old]}
    expect: {verdict: failed, reason: Missing required workers}
  new_matrix:
    workload: {args: [new]}
    expect: recovered
