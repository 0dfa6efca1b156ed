# XGBoost's `save_model` does not check the result of closing its file. So when the disk fills within the file's last
# buffer, it returns normally and leaves a model that cannot be loaded. Python's writes do raise, so the fix is to write
# the bytes from `save_raw`. We found no report of this; LightGBM#7334 is the same bug in `save_binary`.
title: XGBoost's save_model reports success on a full disk
tags: [quick, storage, found]
stack: dask-latest
cluster: {engine: dask}
workload:
  script: scripts/full_disk_save.py
  files: scripts/remedies
faults:
  - {kind: disk_full, size: 32MiB, free: 4KiB, for: 5s, at: {phase: save}}
cases:
  save_model:
    workload: {args: [save_model]}
    expect: {verdict: wrong, reason: holds no model that can be loaded}
  save_raw:
    workload: {args: [save_raw]}
    expect: {verdict: recovered, contains: No space left on device}
