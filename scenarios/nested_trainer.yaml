# A trial reserves CPUs for the trainer that it will start. But that trainer asks for a placement group of its own,
# and waits for ever for the CPUs that the trial holds. The workaround reserves nothing for the trainer in the trial.
# The report is from August 2024, and this is an earlier Ray.
title: An XGBoostTrainer inside a Tune trial waits for the CPUs that were reserved for it
source: https://github.com/ray-project/ray/issues/47439
tags: [report]
stack: ray-2.9
workload:
  script: scripts/nested_trainer.py
cases:
  reserved:
    workload: {args: [reserved]}
    limits: {stall: 20s}
    expect:
      verdict: hung
      reason: the driver is waiting in wait
      matches: 'View detailed results here: \S+/XGBoostTrainer' # the inner trainer has been started
  not_reserved:
    workload: {args: [not_reserved]}
    expect: passed
