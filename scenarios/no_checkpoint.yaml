# Without checkpoints a restart is correct, but repeats every round. The fix is to save the model every few rounds to
# shared storage, resume from the latest checkpoint, and request only the remaining rounds.
title: A restart without a checkpoint begins at round 0
tags: [remedy, storage]
workload: {restarts: 1}
faults:
  - {kind: delay, for: 4s, at: {round: 12}}  # so Ray Train registers the checkpoint; the others lack `once`
  - {kind: reset, ranks: [0, 1], at: {round: 12}}
cases:
  no_checkpoints:
    workload: {trainer: xgboost_dask, checkpoint_every: 0}
    expect: recovered
  checkpoints:
    workload: {checkpoint_every: 5}
    expect: {verdict: recovered, max_rounds_redone: 2}
axes:
  workload.trainer: [xgboost_dask, lightgbm_dask, xgboost_spark, ray_train_xgboost]
