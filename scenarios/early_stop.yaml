# Reported for lightgbm_ray (see early_stop_2021). It still happens with Ray Train.
# No fault is injected. Each worker evaluates its own validation shard, so one stops and exits while its peer is in the
# next round's allreduce. The fix is to give every worker the entire validation set, so that all stop together.
title: Early stopping on sharded validation data resets LightGBM's connections
source: Ray forum, November 2021
tags: [quick, report, headline]
stack: ray-latest
workload:
  script: scripts/early_stop.py
cases:
  sharded_validation:
    workload: {args: [sharded]}
    expect: {verdict: failed, contains: "Connection reset by peer (code: 104)"}
  whole_validation:
    workload: {args: [whole]}
    expect: {verdict: passed, contains: "Early stopping, best iteration is"}
