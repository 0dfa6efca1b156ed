title: scores_with_checkpoint
stack: dask-latest
cluster:
  engine: dask
expect: wrong
workload:
  script: scores_with_checkpoint.py
  args: []
  files:
  - common.py
  - on_dask.py
  - on_ray_train.py
  - with_xgboost.py
  env:
    DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: 'False'
    RAY_TRAIN_HEALTH_CHECK_INTERVAL_S: '0.2'
faults:
- kind: kill
  at:
    round: 7
  rank: 1
