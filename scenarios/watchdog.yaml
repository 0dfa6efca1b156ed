# On a silent link XGBoost blocks for 30 minutes, and LightGBM for 120 or forever. On a closed one LightGBM spins
# forever. Most trainers have no setting for that. The fix is a callback that times each round from another thread: a
# stuck rank then exits, and the job restarts.
title: A watchdog turns a stuck round into a restart
tags: [remedy, network]
workload: {restarts: 2, watchdog: 10s}
faults:
  - {kind: blackhole, ranks: [0, 1], until: restart, at: {round: 10}}
cases:
  no_watchdog:
    workload: {trainer: lightgbm_dask, watchdog: null}
    limits: {stall: 20s}
    expect: hung
  silent_link: {}
  closed_link:
    faults: [{kind: close, ranks: [0, 1], at: {round: 10}}]
  lost_worker:
    workload: {trainer: lightgbm_dask}
    faults: [{kind: kill, rank: 1, at: {round: 10}}]
axes:
  workload.trainer:
    [lightgbm_dask, xgboost_dask, xgboost_ray, lightgbm_ray, ray_train_xgboost, ray_train_lightgbm, xgboost_spark]
exclude:
  - {case: closed_link, workload.trainer: xgboost_dask}  # XGBoost raises an error there
  - {case: closed_link, workload.trainer: xgboost_ray}
  - {case: closed_link, workload.trainer: ray_train_xgboost}
  - {case: closed_link, workload.trainer: xgboost_spark}
