title: A campaign's top decile is selected in each partition
stack: dask-latest
cluster: {engine: dask}
workload:
  script: top_decile_per_partition.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
expect: wrong
