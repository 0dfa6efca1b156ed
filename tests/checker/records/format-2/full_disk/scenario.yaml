title: XGBoost's save_model reports success on a full disk
tags:
- quick
- storage
- found
stack: dask-latest
cluster:
  engine: dask
workload:
  script: scripts/full_disk_save.py
  args:
  - save_raw
faults:
- for: 5s
  kind: disk_full
  at:
    phase: save
  free: 4096
  size: 33554432
expect:
  verdict:
  - recovered
  contains:
  - No space left on device
