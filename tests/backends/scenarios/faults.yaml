title: Faults that must give the same verdict on every backend
stack: ray-latest
workload: {trainer: lightgbm_ray, rounds: 24, restarts: 3, checkpoint_every: 2}
cases: # they share one twin
  survivable:
    faults:
      - {kind: partition, between: [worker-0, worker-1], for: 2s, at: {round: 3}}
      - {kind: reset, between: [worker-0, worker-1], at: {round: 8}}
      - {kind: kill, rank: 1, at: {round: 13}}
      - {kind: kill, node: worker-1, replace_after: 0s, at: {round: 18}}
    expect: {verdict: recovered, contains: "Connection reset by peer (code: 104)"}
  close:
    faults:
      - {kind: close, between: [worker-0, worker-1], at: {round: 3}}
    limits: {stall: 15s}
    expect: hung
