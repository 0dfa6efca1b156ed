# The report behind early_stop, on the package versions of that time.
title: early_stopping_rounds breaks lightgbm_ray, as first reported
source: Ray forum, November 2021
tags: [report]
stack: ray-2021
cluster: {workers: 4}
workload:
  script: scripts/early_stop_2021.py
cases:
  sharded_validation:
    workload: {args: [sharded]}
    expect:
      verdict: failed
      contains:
        - "Socket recv error, Connection reset by peer (code: 104)"
        - "the maximum number of retries (0) is exhausted"
  whole_validation:
    workload: {args: [whole]}
    expect: passed
