# A worker that holds only validation rows gets an empty training matrix, whose labels have no column. `Targets` in
# expectile_obj.cc requires exactly one, and reports multiple targets. The quantile objective works with the same
# layout. The workaround is to give every worker training rows.
title: XGBoost's expectile loss fails when one worker has only validation rows
source: https://github.com/dmlc/xgboost/pull/12912
tags: [report]
cluster: {engine: dask}
workload:
  script: scripts/idle_worker.py
cases:
  on_one_worker:
    workload: {args: [one, '{"objective": "reg:expectileerror", "expectile_alpha": 0.9}']}
    expect: {verdict: failed, reason: Multi-target is not yet supported by the expectile loss}
  on_both:
    workload: {args: [both, '{"objective": "reg:expectileerror", "expectile_alpha": 0.9}']}
