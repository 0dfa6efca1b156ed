# The job exits 0 with all its rounds, but the later ones trained only on the surviving worker's rows.
title: Elastic training carries on without a lost node
tags: [quick, process]
workload:
  trainer: xgboost_ray
  elastic: true
  restarts: 1
faults:
  - {kind: kill, node: worker-1, at: {round: 10}}
expect: degraded
