title: The connection between two workers is reset at round 10
tags:
- quick
- network
workload:
  trainer: ray_train_xgboost
  rounds: 30
faults: []
reference:
expect: {}
