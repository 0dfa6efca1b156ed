title: A resume reshuffles the shards, and ranks write uniquely named parts
stack: ray-latest
cluster: {engine: ray}
workload:
  script: resharded_on_resume.py
  files: [common.py]
  env: {RAY_TRAIN_HEALTH_CHECK_INTERVAL_S: "0.2"}
faults:
  - {kind: kill, rank: 1, at: {round: 12, once: checkpointed}}
expect: recovered
