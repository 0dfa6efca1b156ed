title: What a job sees of each fault on the S3 server
stack: ray-latest
services: [s3]
workload:
  script: s3_witness.py
  args: [$WINDTHROW_BUCKET/note]
  buckets: [{name: acme-data, prefix: raw, from: s3_data}]
faults:
  - {kind: reset, between: [worker-0, s3], at: {round: 1}}
  - {kind: kill, node: s3, replace_after: 0s, at: {round: 2}}
  - {kind: latency, between: [worker-0, s3], delay: 300ms, at: {round: 3}}
  - {kind: pause, node: s3, at: {round: 4}}
  - {kind: partition, node: s3, at: {round: 5}}
