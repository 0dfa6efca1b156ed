title: A resumed stochastic model delivers a ranked call list with reason codes
stack: dask-latest
cluster: {engine: dask}
workload:
  script: call_list_with_reason_codes.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
faults:
  - {kind: kill, rank: 1, at: {round: 12}}
expect: recovered
