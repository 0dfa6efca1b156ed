title: After a node is lost, all rows are redistributed to the remaining worker
stack: dask-latest
cluster: {engine: dask}
workload:
  script: continues_on_remaining_worker.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
faults:
  - {kind: kill, node_of_rank: 1, at: {round: 12}}
expect: degraded
