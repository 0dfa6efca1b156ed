title: Ray Train resumes from its storage path on a new head
workload: {trainer: ray_train_xgboost, rounds: 12, checkpoint_every: 5, retries: 1, verify: after_head_loss.py}
faults:
  - {kind: exec, node: head, command: 'touch mark "$WINDTHROW_SHARED"/mark', at: {round: 8}}
  - {kind: exec, node: worker-0, command: 'until [ -s "$WINDTHROW_SHARED"/job/checkpoint_manager_snapshot.json ]; do sleep .1; done', at: {round: 8}}
  - {kind: kill, node: head, replace_after: 1s, at: {round: 8}}
  - {kind: latency, between: [head, worker-0], traffic: control, delay: 10ms, at: {round: 9}}
