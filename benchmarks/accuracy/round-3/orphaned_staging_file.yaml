title: A driver that dies in a save leaves a partial file in the staging directory
stack: dask-latest
cluster: {engine: dask}
workload:
  script: orphaned_staging_file.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
  retries: 1
faults:
  - {kind: kill, at: {phase: save, nth: 1, written: 50%}}
expect: recovered
