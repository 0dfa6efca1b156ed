title: lightgbm_ray loses rounds when a warm-started job restarts, and reports success
tags:
- quick
- process
stack: ray-2.9
workload:
  trainer: lightgbm_ray
  rounds: 20
  restarts: 1
  warm_start: 10
faults: []
reference:
expect: {}
