title: The connection between two workers is reset at round 10
tags:
- quick
- network
workload:
  trainer: ray_train_xgboost
  rounds: 30
faults:
- kind: reset
  at:
    round: 10
  between:
  - worker-0
  - worker-1
expect:
  verdict:
  - failed
