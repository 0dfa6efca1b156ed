# LightGBM treats a read of 0 bytes as progress, so after a peer's FIN every rank spins at full CPU, and the job never
# restarts. XGBoost raises an error, and recovers.
title: A cleanly closed connection makes LightGBM spin for ever
source: https://github.com/lightgbm-org/LightGBM/pull/7178
tags: [quick, network, report, headline]
workload:
  restarts: 1
faults:
  - {kind: close, between: [worker-0, worker-1], at: {round: 10}}
cases:
  lightgbm:
    workload: {trainer: lightgbm_ray}
    limits: {stall: 20s}
    expect: hung
  xgboost:
    workload: {trainer: xgboost_ray}
    expect: recovered
