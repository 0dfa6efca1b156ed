# A process that dies during a save leaves a partial file at the path that the restart loads. The fix is to write a
# temporary file, and then rename it.
title: A save that is not atomic breaks every restart
tags: [remedy, storage]
cluster: {engine: dask}
workload:
  script: scripts/careful_dask.py
faults:
  - {kind: kill, at: {phase: save, nth: 2, written: 50%}}
cases:
  in_place:
    workload: {args: [saves_in_place]}
    expect: failed
  renamed:
    workload: {script: scripts/resumable.py, args: [xgboost_dask], files: scripts/remedies, env: {PYTHONPATH: scripts}}
    expect: recovered
