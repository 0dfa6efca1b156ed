title: A rank is killed at round 10
tags: [quick, process]
workload:
  rounds: 30
faults:
  - {kind: kill, rank: 1, at: {round: 10}}
cases:
  restart:
    workload: {restarts: 1}
    expect: recovered
  no_restart:
    expect: failed
axes:
  workload.trainer: [xgboost_ray, lightgbm_ray, ray_train_xgboost, ray_train_lightgbm]
