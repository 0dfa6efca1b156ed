title: Which trainer survives which fault
tags:
- survival
cluster:
  engine: ray
workload:
  trainer: ray_train_xgboost
  rounds: 30
  restarts: 1
faults:
- kind: kill
  at:
    round: 10
  rank: 1
