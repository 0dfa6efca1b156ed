title: One kill and its recovery
stack: ray-2.9
workload: {script: job.py}
faults:
  - {kind: kill, rank: 1, at: {round: 10}}
expect: recovered
