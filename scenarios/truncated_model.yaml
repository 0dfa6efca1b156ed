# LightGBM reads a model's trees in parallel, at the offsets in the file's header. On a truncated file that aborts the
# process, so no `except` can fall back to an older checkpoint. The fix is to check for the file's last line,
# `pandas_categorical`, before loading.
title: LightGBM ends the process when it loads a truncated checkpoint
source: https://github.com/lightgbm-org/LightGBM/pull/7587
tags: [quick, storage, report]
stack: dask-latest
cluster: {engine: dask}
workload:
  script: scripts/truncated_model.py
  retries: 1
faults:
  - {kind: corrupt, path: "round-*.txt", at: {round: 12}}
  - {kind: kill, process: driver, at: {round: 12}}
cases:
  try_to_load:
    workload: {args: [try_to_load]}
    expect: {verdict: failed, reason: the job was killed by SIG}
  look_first:
    workload: {args: [look_first]}
    expect: {verdict: recovered, contains: resuming from round-05.txt}
