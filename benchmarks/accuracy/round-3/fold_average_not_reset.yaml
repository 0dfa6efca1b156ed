title: A retry of the fold loop adds to the first attempt's average
stack: dask-latest
cluster: {engine: dask}
workload:
  script: fold_average_not_reset.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
faults:
  - {kind: kill, rank: 1, at: {training: 2, round: 12}}
expect: wrong
