title: Feature selection trains a model on labels that are permuted per partition
stack: dask-latest
cluster: {engine: dask}
workload:
  script: null_importance_selection.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
expect: passed
