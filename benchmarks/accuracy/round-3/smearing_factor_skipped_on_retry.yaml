title: A retry skips the training stage, and with it the smearing factor
stack: dask-latest
cluster: {engine: dask}
workload:
  script: smearing_factor_skipped_on_retry.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
  retries: 1
faults:
  - {kind: kill, process: driver, at: {phase: predict}}
expect: wrong
