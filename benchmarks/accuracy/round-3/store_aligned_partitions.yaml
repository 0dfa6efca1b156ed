title: Features are computed per store, in partitions that hold whole stores
stack: dask-latest
cluster: {engine: dask}
workload:
  script: store_aligned_partitions.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
expect: passed
