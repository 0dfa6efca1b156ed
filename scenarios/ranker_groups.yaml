# lightgbm.dask pairs the nth partition of `group` with the nth of the rows, and does not check that there are as many.
# A `groupby` over the whole table gives one partition. The fix is to count each partition's queries by itself.
title: DaskLGBMRanker fails with an IndexError on its group sizes
source: https://github.com/lightgbm-org/LightGBM/issues/5676
tags: [report]
stack: dask-2023
cluster: {engine: dask}
workload:
  script: scripts/ranker_groups.py
  files: scripts/shards.py
cases:
  counted_overall:
    workload: {args: [overall]}
    expect: {verdict: failed, reason: "IndexError: list index out of range", contains: "group_parts[i]"}
  counted_by_partition:
    workload: {args: [by_partition]}
