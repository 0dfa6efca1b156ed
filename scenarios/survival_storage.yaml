# The trainers that write checkpoints to storage are allowed one restart, and get each storage fault. As in `survival`,
# the baseline has their actual verdicts, so run this as a matrix.
title: Which trainer survives which fault on its checkpoints
tags: [survival, storage]
workload:
  rounds: 30
  restarts: 1
  checkpoint_every: 5
cases:
  mid_save:
    faults: [{kind: kill, at: {phase: save, nth: 2, written: 50%}}]
  corrupt:
    faults:
      - {kind: delay, for: 6s, at: {round: 12}}  # so Ray Train registers the checkpoint; the others lack `once`
      - {kind: corrupt, path: "**/checkpoint*/*", at: {round: 12}}
      - {kind: kill, rank: 1, at: {round: 12}}
  disk_full:
    faults: [{kind: disk_full, size: 64MiB, for: 3s, at: {phase: save, nth: 2}}]
    expect: [recovered, failed]  # the one restart races with the fault's end
  s3_outage:
    services: [s3]
    workload: {checkpoints_in: bucket}
    faults: [{kind: kill, node: s3, replace_after: 5s, at: {phase: save, nth: 2}}]
    expect: [recovered, failed]
axes:
  workload.trainer: [ray_train_xgboost, ray_train_lightgbm, xgboost_dask, lightgbm_dask, xgboost_spark]
