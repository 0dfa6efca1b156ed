# A frame that is loaded in the client travels to the scheduler inside the graph, and msgpack cannot send more than
# 4 GiB in one piece. The error is only logged: `fit` raises CancelledError. The fix is to read the data on the workers.
title: Data loaded in the client makes lightgbm.dask's graph too large to send
source: Dask forum, December 2023
tags: [report, heavy]
stack: dask-2023
cluster: {engine: dask}
needs: {memory: 14GiB}
workload:
  script: scripts/dask_large_graph.py
cases:
  loaded_in_the_client:
    workload: {args: [client]}
    expect:
      verdict: failed
      reason: "ValueError: bytes object is too large"
      contains: Sending large graph
  read_on_the_workers:
    workload: {args: [workers]}
    expect: passed
