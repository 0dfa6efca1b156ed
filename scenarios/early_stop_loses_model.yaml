# `checkpoint_at_end` is on by default, but `RayReportCallback.__call__` in Ray's _lightgbm_utils.py takes the end to be
# the last round that was asked for. Early stopping never gets there, so `fit` succeeds and the model is gone. XGBoost's
# callback saves after the training, and is not affected. The workaround is to report a checkpoint oneself.
title: Ray Train keeps no LightGBM model when the training stops early
tags: [found]
workload:
  script: scripts/early_stop_loses_model.py
cases:
  callback:
    workload: {args: [callback]}
    expect: {verdict: failed, reason: "'NoneType' object has no attribute 'as_directory'", contains: Early stopping}
  own_checkpoint:
    workload: {args: [own]}
    expect: {verdict: passed, contains: Early stopping}
