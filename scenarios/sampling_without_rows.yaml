# `Sampler::Sample` in tree/hist/sampler.cc draws no seed on a worker without training rows. Since 3.3, columns are
# sampled from the same generator, with no seed broadcast. So that worker picks other columns and grows other trees,
# and its messages no longer match its peer's. The workaround is to give every worker training rows, or to stay on 3.2.
title: Sampling rows and columns breaks xgboost.dask when one worker has only validation rows
tags: [found]
cluster: {engine: dask}
workload:
  script: scripts/idle_worker.py
  args: [one, '{"subsample": 0.8, "colsample_bytree": 0.8}']
cases:
  on_one_worker:
    expect: {verdict: failed, reason: Ring Allreduce failed}
  on_both:
    workload: {args: [both, '{"subsample": 0.8, "colsample_bytree": 0.8}']}
  xgboost_3.2:
    packages: {xgboost: 3.2.0}
