# Ray Train restarts by itself once KubeRay has replaced a worker. The driver dies with the head. The submitter's pod
# then fails too, and its retry resubmits the job, regardless of `backoffLimit`. If the submitter has one attempt, as it
# has without a manifest, only `backoffLimit` reruns the job. Either way it resumes from the shared volume.
title: A RayJob loses a worker's pod, or its head's
tags: [kuberay]
stack: ray-latest
workload:
  rayjob: scripts/rayjob.yaml
cases:
  worker_deleted:
    faults: [{kind: kill, node_of_rank: 1, at: {round: 5}}]
    expect: recovered
  worker_evicted:
    faults: [{kind: drain, node_of_rank: 1, notice: 0s, at: {round: 5}}]
    expect: recovered
  head_deleted:
    faults: [{kind: kill, node: head, at: {round: 5}}]
    expect: recovered
  head_deleted_backoff_limit_0:
    cluster: {operator: kuberay}
    workload: {rayjob: null, script: scripts/careful_ray_train.py}
    faults: [{kind: kill, node: head, at: {round: 5}}]
    expect: {verdict: failed, reason: lost with its node}
  head_deleted_backoff_limit_1:
    cluster: {operator: kuberay}
    workload: {rayjob: null, script: scripts/careful_ray_train.py, retries: 1}
    faults: [{kind: kill, node: head, at: {round: 5}}]
    expect: recovered
