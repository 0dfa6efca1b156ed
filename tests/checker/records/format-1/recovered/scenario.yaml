title: A rank is killed at round 10
tags:
- quick
- process
workload:
  trainer: ray_train_lightgbm
  rounds: 30
  restarts: 1
faults:
- kind: kill
  at:
    round: 10
  rank: 1
expect:
  verdict:
  - recovered
