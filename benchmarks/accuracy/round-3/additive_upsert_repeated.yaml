title: A retry repeats an additive upsert into the planning database
stack: dask-latest
cluster: {engine: dask}
workload:
  script: additive_upsert_repeated.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
  retries: 1
faults:
  - {kind: kill, process: driver, at: {training: 2, round: 12}}
expect: wrong
