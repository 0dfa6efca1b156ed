title: Negative sampling and a spot-check sample are seeded by partition
stack: dask-latest
cluster: {engine: dask}
workload:
  script: sampling_seeded_by_partition.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
expect: passed
