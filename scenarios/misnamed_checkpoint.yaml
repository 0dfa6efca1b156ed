# XGBoostTrainer writes a periodic checkpoint as `model` and the final one as `model.json`, and reads only the second
# name. So `get_model` fails on a periodic checkpoint, as does a resume, which calls it. Ray 2.10 has one name for
# both. The workaround loads the file by the name that it has.
title: Ray 2.9's XGBoostTrainer cannot load its own periodic checkpoint
source: https://github.com/ray-project/ray/issues/41608
tags: [report, storage]
stack: ray-2.9
workload:
  script: scripts/misnamed_checkpoint.py
cases:
  get_model:
    workload: {args: [get_model]}
    expect: {verdict: failed, reason: XGBoostError, contains: "model.json failed: No such file or directory"}
  by_file_name:
    workload: {args: [by_file_name]}
    expect: {verdict: passed, contains: loaded 6 rounds}
