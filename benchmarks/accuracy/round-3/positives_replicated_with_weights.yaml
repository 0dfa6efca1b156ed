title: Rare positives are replicated to every worker, with fractional weights
stack: dask-latest
cluster: {engine: dask}
workload:
  script: positives_replicated_with_weights.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
expect: passed
