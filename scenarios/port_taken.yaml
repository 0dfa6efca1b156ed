# lightgbm.dask binds an ephemeral port, closes it, and has LightGBM bind it again. In between, the kernel may assign it
# to another process. Since 4.0 the port is held for longer, but the race remains. The workaround is a
# `local_listen_port` below the ephemeral range.
title: Another program gets the port that lightgbm.dask had picked
source: https://github.com/lightgbm-org/LightGBM/issues/5865
tags: [report]
workload:
  trainer: lightgbm_dask
  rounds: 10
  files: scripts/any_free_port.py
faults:
  - {kind: exec, node: worker-1, command: python scripts/any_free_port.py, at: {phase: connect}}
cases:
  picked_port:
    expect: {verdict: failed, reason: "LightGBMError: Binding port", matches: 'Binding port \d+ failed'}
  fixed_port:
    workload: {params: {local_listen_port: 12400}}
    expect: {verdict: recovered, contains: Binding port 12400 succeeded}
