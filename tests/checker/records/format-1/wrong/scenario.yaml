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
faults:
- kind: exec
  at:
    round: 17
  node: head
  command: sleep 5
- kind: kill
  at:
    round: 17
  rank: 1
expect:
  verdict:
  - wrong
