# early_stop, on pods that the real KubeRay operator makes. The first report of it came from Ray on Kubernetes.
title: Early stopping resets LightGBM's connections under KubeRay
tags: [kuberay]
stack: ray-latest
cluster: {operator: kuberay}
workload:
  script: scripts/early_stop.py
cases:
  sharded_validation:
    workload: {args: [sharded]}
    expect: {verdict: failed, contains: "Connection reset by peer (code: 104)"}
  whole_validation:
    workload: {args: [whole]}
    expect: {verdict: passed, contains: "Early stopping, best iteration is"}
