title: An encoder is fitted in a task, and the driver scores with its own copy
stack: dask-latest
cluster: {engine: dask}
workload:
  script: encoder_fitted_on_remote_copy.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
expect: wrong
