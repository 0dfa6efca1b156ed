title: The churn job survives a pre-empted node
stack: {project: .}
workload:
  module: churn.train
  args: [--storage, $WINDTHROW_SHARED]
  mounts: {data: data}
  metric: {pattern: 'test-logloss:(\S+)'}
faults:
  - {kind: kill, node: worker-1, at: {round: 5}, replace_after: 5s}
expect: {verdict: recovered, max_rounds_redone: 5}
