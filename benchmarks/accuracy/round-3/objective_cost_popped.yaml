title: The first attempt pops the custom objective's cost from the configuration
stack: dask-latest
cluster: {engine: dask}
workload:
  script: objective_cost_popped.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
faults:
  - {kind: kill, rank: 1, at: {round: 12}}
expect: wrong
