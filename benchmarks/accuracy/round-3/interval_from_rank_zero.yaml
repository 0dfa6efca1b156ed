title: A conformal interval is calibrated on rank 0's sites only
stack: ray-latest
cluster: {engine: ray}
workload:
  script: interval_from_rank_zero.py
  files: [common.py]
  env: {RAY_TRAIN_HEALTH_CHECK_INTERVAL_S: "0.2"}
expect: wrong
