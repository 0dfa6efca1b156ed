# From 4.0, the buffer in which ranks exchange a split was 16 bytes too short. A split that lists more than 28
# categories had its last ones overwritten, and the workers died of a segmentation fault. It was fixed in 4.6.0.
title: A feature with many categories crashes every LightGBM worker
source: https://github.com/lightgbm-org/LightGBM/issues/6491
tags: [report]
stack: dask-2023
cluster: {engine: dask}
workload:
  script: scripts/many_categories.py
  files: scripts/shards.py
limits: {stall: 15s}
cases:
  lightgbm_4.5:
    packages: {lightgbm: 4.5.0}
    expect: {verdict: failed, reason: "died at round 0, of SIGSEGV"}
  lightgbm_4.6:
    packages: {lightgbm: 4.6.0}
