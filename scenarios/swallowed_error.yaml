# An `except` that only logs lets the job exit 0 with no model, and its scheduler runs the next step. The fix is to
# retry, and to raise the error after the last attempt.
title: A job that swallows a training's error reports success
tags: [remedy, process]
cluster: {engine: dask}
workload:
  script: scripts/careful_dask.py
faults:
  - {kind: kill, rank: 1, at: {round: 12}}
cases:
  swallow:
    workload: {args: [swallows_the_error]}
    expect: {verdict: wrong, reason: never completed}
  try_again_then_raise:
    expect: recovered
