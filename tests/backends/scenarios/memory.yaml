title: A rank exceeds its worker's memory limit
stack: ray-latest
cluster: {workers: 1, memory: 1500MB}
workload:
  script: greedy.py
  # Ray's memory monitor sees a container's limit but not the local backend's, and would race with it.
  env: {RAY_memory_monitor_refresh_ms: "0"}
expect: failed
