title: Predictions are collected after a repartition, and assigned by position
stack: spark-latest
cluster: {engine: spark}
workload:
  script: collected_after_repartition.py
  files: [common.py]
expect: wrong
