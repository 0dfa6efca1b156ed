# `Init` in voting_parallel_tree_learner.cpp gives the global histograms no storage for 16-bit integers. With
# `use_quantized_grad`, `ComputeBestSplitForFeature` reads them all the same, through a null pointer. LightGBM neither
# refuses this pair of parameters nor warns of it. The workaround is not to quantize.
title: Quantized gradients crash the workers of LightGBM's voting learner
tags: [found]
workload:
  trainer: lightgbm_dask
  params: {tree_learner: voting}
  # Dask would run the crashed tasks again, and they would race for their old ports.
  env: {DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES: "0"}
cases:
  quantized:
    workload: {params: {use_quantized_grad: true}}
    expect: {verdict: failed, reason: died at round 0, contains: killed by signal 11}
  full_precision: {}
