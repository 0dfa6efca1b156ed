# A checkpoint does not include the RNG state, so a resumed job samples different rows. The model is as good, but not
# reproducible from the seed. The workaround reseeds each round with its index in the model.
title: With subsample, a resumed XGBoost job gives another model for the same seed
source: https://github.com/dmlc/xgboost/issues/10324
tags: [report, process]
stack: ray-2.9
workload:
  script: scripts/subsample_resume.py
  verify: scripts/same_predictions.py
faults:
  - {kind: kill, rank: 1, at: {round: 12, training: 2, once: checkpointed}}
cases:
  one_seed:
    workload: {args: [once]}
    expect: {verdict: wrong, reason: the same seed gave other predictions}
  seed_each_round:
    workload: {args: [each_round]}
    expect: recovered
