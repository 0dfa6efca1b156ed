title: A retry registers the next version, and marks the first as abandoned
stack: dask-latest
cluster: {engine: dask}
workload:
  script: registry_keeps_abandoned_version.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
  retries: 1
faults:
  - {kind: kill, process: driver, at: {round: 12}}
expect: recovered
