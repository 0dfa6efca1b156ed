# A firewall or NAT that drops a connection notifies neither endpoint. From 3.0, xgboost.dask accepts a shorter timeout.
# It also covers the wait for the slowest rank's data, so an audit advises the `watchdog` scenario's fix.
title: XGBoost waits for 30 minutes on a silent link
tags: [network]
cluster: {engine: dask}
workload:
  script: scripts/careful_dask.py
faults:
  - {kind: blackhole, ranks: [0, 1], until: restart, at: {round: 12}}
cases:
  default_time_out:
    workload: {args: [waits_30_minutes]}
    limits: {stall: 20s}
    expect: {verdict: hung, reason: gives up after 30 min}
  short_time_out:
    expect: recovered
