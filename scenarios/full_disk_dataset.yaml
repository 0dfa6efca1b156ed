# `Dataset.save_binary` did not check for short writes. On a full disk it returned normally, and the error came only
# when the truncated file was loaded. From 4.7.0 the save raises, so the job can retry, except if only its last buffer
# does not fit: then it still returns normally.
title: LightGBM's save_binary reports success on a full disk
source: https://github.com/lightgbm-org/LightGBM/issues/7334
tags: [report]
stack: dask-2023
cluster: {engine: dask}
workload:
  script: scripts/full_disk_dataset.py
  files: scripts/shards.py
faults:
  - {kind: disk_full, size: 32MiB, free: 128KiB, for: 4s, at: {phase: save}}
cases:
  lightgbm_4.6:
    packages: {lightgbm: 4.6.0}
    expect: {verdict: failed, reason: "Binary file error: feature", contains: the save returned}
  lightgbm_4.7:
    packages: {lightgbm: 4.7.0}
    expect: {verdict: recovered, contains: the save failed}
