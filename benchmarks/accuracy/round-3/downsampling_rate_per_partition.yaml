title: Negatives are downsampled per partition, and corrected with one rate
stack: dask-latest
cluster: {engine: dask}
workload:
  script: downsampling_rate_per_partition.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
expect: wrong
