title: After a worker dies, the retry uses a matrix that needs less memory
stack: dask-latest
cluster: {engine: dask}
workload:
  script: low_memory_retry.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
faults:
  - {kind: kill, rank: 1, at: {round: 12}}
expect: recovered
