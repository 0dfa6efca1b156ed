# xgboost_ray 0.1.16 requires a Dataset block per worker, although it then splits the rows itself. Ray Train stopped
# repartitioning for that release, so a small Dataset is rejected. The check was removed in 0.1.17. The second case has
# 0.1.19, and both have the XGBoost release of the report's date.
title: XGBoostTrainer refuses a Dataset with fewer blocks than workers
source: https://github.com/ray-project/ray/issues/36256
tags: [report]
stack: ray-2.9
packages: {xgboost: 1.7.6}
workload:
  script: scripts/one_block_dataset.py
cases:
  xgboost_ray_0.1.16:
    packages: {xgboost_ray: 0.1.16}
    expect: {verdict: failed, reason: "Trying to shard data for 2 actors, but the maximum number of shards is 1"}
  xgboost_ray_0.1.19:
    expect: passed
