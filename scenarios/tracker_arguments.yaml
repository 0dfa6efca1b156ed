# XGBoost 2.1 swapped the first two arguments of its tracker, and xgboost_ray passes them by position.
title: xgboost_ray cannot train at all from XGBoost 2.1 on
source: https://github.com/ray-project/xgboost_ray/issues/312
tags: [report]
workload: {trainer: xgboost_ray, rounds: 10}
cases:
  xgboost_2.1:
    packages: {xgboost: 2.1.0}
    expect: {verdict: failed, reason: "getaddrinfo() argument 1 must be string or None"}
  xgboost_2.0: {}
