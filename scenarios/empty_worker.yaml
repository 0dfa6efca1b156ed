# A rank trains on the rows that its worker holds. The fix is to repartition the rows evenly before training.
title: A worker without rows adds nothing to the training
tags: [remedy]
workload: {trainer: xgboost_dask}
cases:
  one_empty:
    workload: {data: {layout: one_empty}}
    expect: {verdict: passed, hazards: a worker has no rows}
  even:
    expect: {verdict: passed, hazards: []}
