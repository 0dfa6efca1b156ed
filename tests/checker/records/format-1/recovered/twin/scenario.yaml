title: A rank is killed at round 10
tags:
- quick
- process
workload:
  trainer: ray_train_lightgbm
  rounds: 30
  restarts: 1
faults: []
reference:
expect: {}
