title: A hang that spins, and one that waits
workload: {trainer: lightgbm_dask, rounds: 20}
limits: {stall: 20s}
expect: hung
axes:
  workload.trainer: [lightgbm_dask, lightgbm_ray]
cases:
  spinning:
    faults: [{kind: close, ranks: [0, 1], at: {round: 10}}]
  waiting:
    faults: [{kind: blackhole, ranks: [0, 1], at: {round: 10}}]
