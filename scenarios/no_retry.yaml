# xgboost.dask, lightgbm.dask and xgboost.spark have no built-in restart. The fix is a loop that waits for the workers,
# rebuilds the data and calls `fit` again.
title: One broken connection ends a Dask or Spark job that does not fit again
tags: [remedy, network]
faults:
  - {kind: reset, ranks: [0, 1], at: {round: 10}}
cases:
  fit_once:
    expect: failed
  fit_again:
    workload: {restarts: 1}
    expect: recovered
axes:
  workload.trainer: [xgboost_dask, lightgbm_dask, xgboost_spark]
