# Without a `name`, each run of the job gets a new directory, and so finds no checkpoint of the previous run.
title: A Ray Train job without a name starts from round 0 when its head is lost
tags: [remedy, process]
workload:
  script: scripts/careful_ray_train.py
  retries: 1
faults:
  - {kind: kill, node: head, replace_after: 0s, at: {round: 4, once: checkpointed}}
cases:
  unnamed:
    workload: {args: [has_no_name]}
    expect: {verdict: recovered, hazards: far behind the newest checkpoint}
  named:
    expect: {verdict: recovered, max_rounds_redone: 1}
