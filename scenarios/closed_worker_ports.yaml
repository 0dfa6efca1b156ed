# XGBoost's workers listen on ephemeral ports, so it is not enough to put the tracker on a port that the firewall
# allows. The report had no workaround. Current releases have `worker_port`.
title: A firewall that lets Dask through stops XGBoost's workers from connecting
source: https://github.com/dmlc/xgboost/issues/11551
tags: [report, network]
cluster: {engine: dask}
workload:
  script: scripts/closed_worker_ports.py
  files: scripts/pinned_parts.py
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
faults:
  - {kind: refuse, between: [worker-0, worker-1], at: {phase: connect}}
limits: {stall: 20s}
cases:
  any_port:
    workload: {args: [any]}
    expect: {verdict: failed, reason: Failed to connect to other workers, contains: Connection refused}
  open_port:
    workload: {args: [open]}
    expect: recovered
