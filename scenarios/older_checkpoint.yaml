# A restart that loads only the latest checkpoint fails as long as that one is corrupt. The fix is to fall back to the
# latest one with a valid checksum. Trying to load each is not enough: both libraries can crash on a truncated model.
title: One damaged checkpoint ends a job that has an older one
tags: [remedy, storage]
cases:
  dask_newest_only:
    cluster: {engine: dask}
    workload: {script: scripts/careful_dask.py}
    faults:
      - {kind: corrupt, path: "round-*.ubj", at: {round: 12}}
      - {kind: kill, rank: 1, at: {round: 12}}
    expect: failed
  dask_falls_back:
    cluster: {engine: dask}
    workload: {script: scripts/resumable.py, args: [xgboost_dask], files: scripts/remedies, env: {PYTHONPATH: scripts}}
    faults:
      - {kind: corrupt, path: "run/resume-*/model.ubj", at: {round: 12}}
      - {kind: kill, rank: 1, at: {round: 12}}
    expect: {verdict: recovered, max_rounds_redone: 7}
  ray_train_newest_only:
    workload: {script: scripts/careful_ray_train.py}
    faults:
      - {kind: corrupt, path: "**/checkpoint_*/model.ubj", at: {round: 7, once: checkpointed}}
      - {kind: kill, rank: 1, at: {round: 7}}
    expect: failed
  ray_train_falls_back:
    workload: {script: scripts/resumable.py, args: [ray_train_xgboost], files: scripts/remedies}
    faults:
      - {kind: corrupt, path: "**/checkpoint_*/model.ubj", at: {round: 12, once: checkpointed}}
      - {kind: kill, rank: 1, at: {round: 12}}
    expect: {verdict: recovered, max_rounds_redone: 7}
