title: The churn job, with its checkpoints on S3
stack: {project: .}
services: [s3]
workload:
  module: churn.train
  args: [--storage, $WINDTHROW_BUCKET]
  mounts: {data: data}
  retries: 1
cases:
  mid_save:
    faults: [{kind: kill, at: {phase: save, nth: 2, written: 50%}}]
  corrupt:
    faults:
      - {kind: corrupt, path: "$WINDTHROW_BUCKET/**/model.ubj", at: {round: 7, once: checkpointed}}
      - {kind: kill, rank: 1, at: {round: 7}}
    workload: {retries: 0}
    expect: failed
  outage:
    faults: [{kind: kill, node: s3, replace_after: 10s, at: {phase: save, nth: 2}}]
  head_loss:
    faults: [{kind: kill, node: head, replace_after: 5s, at: {round: 7, once: checkpointed}}]
