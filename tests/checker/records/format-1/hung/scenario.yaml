title: A cleanly closed connection makes LightGBM spin for ever
tags:
- quick
- network
workload:
  trainer: lightgbm_ray
  restarts: 1
faults:
- kind: close
  at:
    round: 10
  between:
  - worker-0
  - worker-1
expect:
  verdict:
  - hung
limits:
  stall: 20s
