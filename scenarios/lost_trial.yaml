# `Tuner.fit` does not raise when a trial fails, so the search picks its best from the trials that are left.
title: Tune reports success when a trial is lost
tags: [remedy, process]
workload:
  script: scripts/lost_trial.py
faults:
  - {kind: kill, rank: 0, at: {round: 5}}
cases:
  default:
    workload: {args: [default]}
    expect: {verdict: wrong, reason: never completed}
  restart_and_check:
    workload: {args: [careful]}
    expect: recovered
