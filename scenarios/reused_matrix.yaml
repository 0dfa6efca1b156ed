# Training ties a distributed matrix's partitions to actors, and changes its sharding mode to FIXED. `predict` cannot
# merge results in that mode. No release fixes it. The report's data is in Modin, and this is a Ray Dataset, which is
# tied in the same way. The workaround predicts on a new matrix that the driver loads.
title: xgboost_ray cannot predict on the distributed matrix that it trained on
source: https://github.com/ray-project/xgboost_ray/issues/134
tags: [report]
stack: ray-2.9
workload:
  script: scripts/reused_matrix.py
cases:
  same_matrix:
    workload: {args: [same]}
    expect: {verdict: failed, reason: "Invalid value for `sharding` parameter: RayShardingMode.FIXED"}
  new_matrix:
    workload: {args: [new]}
    expect: {verdict: passed, contains: scored 800 rows}
