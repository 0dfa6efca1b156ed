# xgboost_ray restarts only the dead actor, and the others keep their matrices. With XGBoost 1.5 the old and the new
# actors then desynchronize in the first update. Four actors get an error, as in the report; two spin forever.
title: With XGBoost 1.5, xgboost_ray's surviving actors cannot train again
source: https://github.com/dmlc/xgboost/issues/7436
tags: [report, process]
stack: ray-2021
cluster: {workers: 4, cpus: 1}
workload: {trainer: xgboost_ray, rounds: 10, restarts: 1, data: {task: binary}}
faults:
  - {kind: kill, rank: 1, at: {round: 7, once: checkpointed}}
cases:
  xgboost_ray_0.1.4:
    expect: {verdict: failed, reason: "XGBoostError: Allreduce", contains: "retries (1) is exhausted"}
  xgboost_ray_0.1.6:
    packages: {xgboost_ray: 0.1.6}
