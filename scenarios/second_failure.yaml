# Failures are correlated: what killed one worker often kills another. A failed restart also counts toward the limit.
title: A second failure during recovery ends a job that may restart once
tags: [remedy, process]
faults:
  - {kind: kill, rank: 1, at: {round: 10}}
  - {kind: kill, rank: 0, at: {phase: load, attempt: 2}}
cases:
  one_restart:
    workload: {restarts: 1}
    expect: failed
  three_restarts:
    workload: {restarts: 3}
    expect: recovered
axes:
  workload.trainer: [xgboost_dask, xgboost_ray, ray_train_xgboost]
