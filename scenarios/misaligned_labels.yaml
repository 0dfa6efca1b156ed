# xgboost.dask pairs feature and label partitions by index, and checks only that their counts match. If the two were
# repartitioned separately, a worker gets more rows than labels. The fix is to take the labels from the frame after it
# has been repartitioned.
title: Features and labels that were partitioned apart do not match on the workers
source: https://github.com/dmlc/xgboost/issues/7239
tags: [report]
stack: dask-2021
packages: {xgboost: 1.4.2}
cluster: {engine: dask}
workload:
  script: scripts/misaligned_labels.py
  files: scripts/pinned_parts.py
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
limits: {stall: 15s}
cases:
  cut_apart:
    workload: {args: [apart]}
    expect: {verdict: failed, reason: Size of labels must equal to number of rows}
  cut_together:
    workload: {args: [together]}
