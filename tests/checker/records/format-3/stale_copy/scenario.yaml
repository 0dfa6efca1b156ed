stack: ray-2.9
cluster:
  workers: 1
  cpus: 1
workload:
  script: resumes_in_task.py
  args:
  - stale_copy
  - /opt/ml/model
  - '0'
  empty_folders:
  - /opt/ml/model
faults:
- kind: kill
  at:
    round: 8
  rank: 0
expect: wrong
