# `predict` declared every result to Dask as one-dimensional, which is false for probabilities, leaves and
# contributions. Dask tolerated that up to 2021.4.0; later releases fail when they concatenate the chunks. From 3.3.0,
# LightGBM predicts one row first, to infer the shape.
title: With Dask 2021.5, lightgbm.dask cannot return predictions that have columns
source: https://github.com/lightgbm-org/LightGBM/pull/4351
tags: [report]
stack: dask-2021
packages: {dask: 2021.5.1, distributed: 2021.5.1}
cluster: {engine: dask}
workload:
  script: scripts/predict_shape.py
  files: scripts/shards.py
cases:
  lightgbm_3.2.1:
    expect: {verdict: failed, reason: could not broadcast input array, contains: in concatenate3}
  lightgbm_3.3.0:
    packages: {lightgbm: 3.3.0}
    expect: {verdict: passed, contains: "leaves: (2000, 5)"}
