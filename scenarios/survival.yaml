# Every built-in trainer is allowed one restart, and gets each common fault at round 10. It is expected to survive all
# but the blackhole, which none does. The baseline has each trainer's actual verdicts, so run this as a matrix.
title: Which trainer survives which fault
tags: [survival]
workload:
  rounds: 30
  restarts: 1
cases:
  actor_kill:
    faults: [{kind: kill, rank: 1, at: {round: 10}}]
  node_loss:
    faults: [{kind: kill, node_of_rank: 1, replace_after: 5s, at: {round: 10}}]
  reset:
    faults: [{kind: reset, ranks: [0, 1], at: {round: 10}}]
  close:
    faults: [{kind: close, ranks: [0, 1], at: {round: 10}}]
    limits: {stall: 30s}
  blackhole:
    faults: [{kind: blackhole, ranks: [0, 1], at: {round: 10}}]
    expect: hung
  partition:
    faults: [{kind: partition, ranks: [0, 1], traffic: all, for: 10s, at: {round: 10}}]
  drain:
    faults: [{kind: drain, node_of_rank: 1, notice: 0s, replace_after: 5s, at: {round: 10}}]
  head_loss:
    workload: {retries: 1}
    faults: [{kind: kill, node: head, replace_after: 5s, at: {round: 10}}]
axes:
  workload.trainer:
    [xgboost_ray, lightgbm_ray, ray_train_xgboost, ray_train_lightgbm, xgboost_dask, lightgbm_dask, xgboost_spark]
exclude:
  - {case: drain, workload.trainer: xgboost_ray}  # its Ray is too old to support draining
