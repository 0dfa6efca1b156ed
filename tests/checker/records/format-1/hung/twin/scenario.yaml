title: A cleanly closed connection makes LightGBM spin for ever
tags:
- quick
- network
workload:
  trainer: lightgbm_ray
  restarts: 1
faults: []
reference:
expect: {}
limits:
  stall: 20s
