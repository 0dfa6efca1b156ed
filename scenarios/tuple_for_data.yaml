# lightgbm.dask nests its partitions in lists and dicts. With Dask 2024.12.0, those of a persisted array reached the
# training task as tuples, and not as their data. LightGBM's own tests stayed on an older Dask until March 2026.
title: With Dask 2024.12, lightgbm.dask is handed tuples in place of its data
source: https://github.com/lightgbm-org/LightGBM/issues/6739
tags: [report]
cluster: {engine: dask}
workload:
  script: scripts/tuple_for_data.py
cases:
  dask_2024.12:
    stack:
      python: "3.11"
      packages: ["dask[dataframe,distributed]==2024.12.0", lightgbm, scikit-learn]
      as_of: 2024-12-08
    expect: {verdict: failed, reason: "sparse matrices (from scipy). Got tuple"}
  dask_2024.11:
    stack:
      python: "3.11"
      packages: ["dask[dataframe,distributed]==2024.11.2", lightgbm, scikit-learn]
      as_of: 2024-12-08
