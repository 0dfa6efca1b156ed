# Once a tree has paid a feature's penalty, `UpdateLeafBestSplits` in cost_effective_gradient_boosting.hpp waives it for
# the other leaves. Only the rank that reduced that feature's histograms has the candidate splits, and it does not
# broadcast them. So the ranks grow different trees, and keep reducing their sums. The workaround is one worker.
title: A cost for each feature makes LightGBM's ranks grow different trees
tags: [found]
workload:
  trainer: lightgbm_dask
  params: {cegb_penalty_feature_coupled: [5, 5, 5, 5, 5, 5, 5, 5, 5, 5]}
cases:
  two_workers:
    expect: {verdict: wrong, reason: hold different models}
  one_worker:
    cluster: {workers: 1}
