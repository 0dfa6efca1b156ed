# Ray's examples gave LightGBM its network parameters but no tree_learner. The default is `serial`, so the workers
# connect, and then each grows its own trees from its own shard. Nothing warns of it.
title: LightGBMTrainer's workers each train a model of their own
source: https://github.com/ray-project/ray/pull/58709
tags: [report, headline]
workload: {trainer: ray_train_lightgbm, rounds: 10, checkpoint_every: 0}
cases:
  serial:
    workload: {params: {tree_learner: serial}}
    expect: {verdict: wrong, reason: "hold different models, from tree 0 on"}
  data_parallel: {}
