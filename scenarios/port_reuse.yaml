# LightGBM listens without SO_REUSEADDR. If the listening rank is the first to close at the end of a fit, its port stays
# in TIME_WAIT for a minute, and the next fit cannot bind it. The script makes that rank the first. The workaround is to
# leave out `machines`, so that each fit picks new ports.
title: A second lightgbm.dask fit cannot bind the ports in its machine list
source: https://github.com/lightgbm-org/LightGBM/issues/4960
tags: [report]
cluster: {engine: dask}
workload:
  script: scripts/port_reuse.py
  files: scripts/shards.py
cases:
  same_ports:
    workload: {args: [listed]}
    expect: {verdict: failed, reason: Binding port 12400 failed, contains: fit 1 is done}
  new_ports:
    workload: {args: [picked]}
    expect: {verdict: passed, contains: fit 2 is done}
