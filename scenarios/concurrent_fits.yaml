# A fit needs a thread on every worker at the same time, and Dask starts its tasks one by one. When two fits each get a
# different worker's last thread, both wait for a peer that cannot start. In the report that happens by chance; the
# script fixes the order of the tasks and the ranks. The workaround is to run one fit at a time.
title: Two lightgbm.dask fits at once wait for each other
source: https://github.com/lightgbm-org/LightGBM/issues/4942
tags: [report]
stack: dask-2023
cluster: {engine: dask, cpus: 1}
workload:
  script: scripts/concurrent_fits.py
  files: scripts/shards.py
limits: {stall: 15s}
cases:
  at_once:
    workload: {args: ["2"]}
    expect:
      verdict: hung
      reason: waiting in set_network
      contains: [Binding port 12400 succeeded, Binding port 12401 succeeded]
  in_turn:
    workload: {args: ["1"]}
