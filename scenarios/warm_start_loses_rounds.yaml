# The job adds 20 rounds to a model of 10. After a restart, lightgbm_ray subtracts all the checkpoint's rounds from
# those 20, including the first 10, and reports success with 20 rounds instead of 30. xgboost_ray counts correctly. The
# workaround is to keep no checkpoints, so that a restart begins from the model of 10 rounds.
title: lightgbm_ray loses rounds when a warm-started job restarts, and reports success
tags: [quick, process, found, headline]
stack: ray-2.9
workload:
  warm_start: 10
  rounds: 20
  restarts: 1
faults:
  - {kind: kill, rank: 1, at: {round: 17, once: checkpointed}}
cases:
  lightgbm_ray:
    workload: {trainer: lightgbm_ray}
    expect: {verdict: wrong, reason: "20 rounds, not 30"}
  no_checkpoints:
    workload: {trainer: lightgbm_ray, checkpoint_every: 0}
    faults: [{kind: kill, rank: 1, at: {round: 17}}]
    expect: recovered
  xgboost_ray:
    workload: {trainer: xgboost_ray}
    expect: recovered
