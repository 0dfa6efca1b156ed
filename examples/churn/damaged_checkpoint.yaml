title: The churn job cannot fall back on an older checkpoint
stack: {project: .}
workload:
  module: churn.train
  args: [--storage, $WINDTHROW_SHARED]
  mounts: {data: data}
faults:
  - {kind: corrupt, path: "**/checkpoint_*/model.ubj", at: {round: 7, once: checkpointed}}
  - {kind: kill, rank: 1, at: {round: 7}}
expect: failed
