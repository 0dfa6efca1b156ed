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
faults: []
reference:
expect: {}
