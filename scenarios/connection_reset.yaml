title: The connection between two workers is reset at round 10
tags: [quick, network]
workload:
  rounds: 30
faults:
  - {kind: reset, between: [worker-0, worker-1], at: {round: 10}}
cases:
  restart:
    workload: {restarts: 1}
    expect: recovered
  no_restart:
    expect: failed
axes:
  workload.trainer: [lightgbm_ray, xgboost_ray, ray_train_xgboost, ray_train_lightgbm]
