# The last periodic checkpoint lacks the rounds that came after it. The fix is to save the model that training returns.
title: A job that ships its last checkpoint ships too few rounds
tags: [remedy, storage]
cluster: {engine: dask}
workload:
  script: scripts/careful_dask.py
cases:
  last_checkpoint:
    workload: {args: [ships_a_checkpoint]}
    expect: {verdict: passed, hazards: fewer rounds than were trained}
  finished_model:
    expect: {verdict: passed, hazards: []}
