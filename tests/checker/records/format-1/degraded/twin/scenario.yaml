title: Elastic training carries on without a lost node
tags:
- quick
- process
workload:
  trainer: xgboost_ray
  restarts: 1
  elastic: true
faults: []
reference:
expect: {}
