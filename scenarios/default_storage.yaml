# Ray Train and Tune keep their checkpoints in ~/ray_results, which works on one machine. On several, the first
# checkpoint fails. The fix is a `storage_path` that all nodes share.
title: Ray's default storage fails on a cluster of several machines
tags: [remedy, storage]
cluster: {adopt: false}
workload:
  script: scripts/careful_ray_train.py
cases:
  home_folder:
    workload: {args: [keeps_the_default_storage]}
    expect: {verdict: failed, contains: Unable to set up cluster storage}
  shared_folder:
    expect: passed
