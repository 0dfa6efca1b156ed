# These jobs run the code that an audit prints. After the best round, the newest checkpoint is damaged and a connection
# is reset. Each job goes back one checkpoint, and stops early at the same round as its twin.
title: A job with the audit's remedies resumes past a damaged checkpoint
tags: [remedy, storage]
workload:
  script: scripts/resumable.py
  files: scripts/remedies
  env: {PYTHONPATH: scripts}
faults:
  - {kind: corrupt, path: "run/resume-*/model.*", at: {round: 17}}
  - {kind: reset, ranks: [0, 1], at: {round: 17}}
expect: {verdict: recovered, max_rounds_redone: 7}
cases:
  xgboost_dask:
    cluster: {engine: dask}
    workload: {args: [xgboost_dask]}
  lightgbm_dask:
    cluster: {engine: dask}
    workload: {args: [lightgbm_dask]}
  lightgbm_full_disk:
    cluster: {engine: dask}
    workload: {args: [lightgbm_dask]}
    faults: [{kind: disk_full, where: head, for: 5s, at: {phase: save, nth: 6}}]
  xgboost_spark:
    cluster: {engine: spark}
    workload: {args: [xgboost_spark]}
  ray_train_xgboost:
    workload: {args: [ray_train_xgboost]}
    faults: &on_ray
      - {kind: corrupt, path: "**/checkpoint_*/model.*", at: {round: 17, once: checkpointed}}
      - {kind: reset, ranks: [0, 1], at: {round: 17}}
  ray_train_lightgbm:
    workload: {args: [ray_train_lightgbm]}
    faults: *on_ray
  # The controller usually records the first checkpoint after the disk has filled, which truncates its list of them.
  ray_train_full_disk:
    workload: {args: [ray_train_xgboost]}
    faults: [{kind: disk_full, where: shared, for: 5s, at: {phase: save, nth: 2}}]
    expect: {max_rounds_redone: 10}
