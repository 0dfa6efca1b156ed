# Tune's callback for XGBoost saves only at multiples of its frequency, so the rounds after the last one are in no
# checkpoint, and end with the trial. Ray 2.10 added `checkpoint_at_end` to the callback. The workaround reports the
# finished model by hand.
title: No checkpoint of a Tune trial holds its finished XGBoost model
source: https://github.com/ray-project/ray/issues/40705
tags: [report, storage]
stack: ray-2.9
workload:
  script: scripts/no_final_checkpoint.py
  verify: scripts/finished_model_kept.py
cases:
  callback_alone:
    workload: {args: [callback]}
    expect: {verdict: wrong, reason: "the checkpoints hold [6, 11] rounds, and none holds all 13"}
  report_at_end:
    workload: {args: [report]}
    expect: passed
