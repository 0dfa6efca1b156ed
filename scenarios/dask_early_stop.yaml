# early_stop's mechanism, in lightgbm.dask. Timing decides the symptom. If the worker that stops is the slower, it exits
# with its peer's next message unread, and the peer gets a reset. If it is the faster, the peer reads EOF, and spins.
# The workaround gives every worker the entire validation set.
title: Early stopping resets or hangs lightgbm.dask
source: https://github.com/lightgbm-org/LightGBM/issues/6197
tags: [report]
cluster: {engine: dask}
workload:
  script: scripts/dask_early_stop.py
cases:
  stopper_is_slower:
    workload: {args: [sharded, stopper]}
    expect: {verdict: failed, reason: "Socket recv error, Connection reset by peer (code: 104)"}
  stopper_is_faster:
    workload: {args: [sharded, peer]}
    limits: {stall: 20s}
    expect: {verdict: hung, reason: spinning in update}
  whole_validation:
    workload: {args: [whole, nobody]}
    expect: {verdict: passed, contains: "Early stopping, best iteration is"}
