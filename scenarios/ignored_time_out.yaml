# LightGBM passed its socket timeout in the Windows format, and did not check that Linux rejected it. So ranks on a
# silent link blocked forever, regardless of `time_out`. From 4.7.0 they raise, and the job can retry. The minimum
# `time_out` is one minute.
title: LightGBM's time_out never fires on Linux
source: https://github.com/lightgbm-org/LightGBM/pull/7137
tags: [report]
stack: dask-2023
workload:
  trainer: lightgbm_dask
  rounds: 10
  restarts: 1
  params: {time_out: 1}
faults:
  - {kind: blackhole, ranks: [0, 1], until: restart, at: {round: 5}}
limits: {stall: 70s}
cases:
  lightgbm_4.6:
    packages: {lightgbm: 4.6.0}
    expect: {verdict: hung, reason: waiting in update}
  lightgbm_4.7:
    packages: {lightgbm: 4.7.0}
    expect: {verdict: recovered, contains: "Resource temporarily unavailable (code: 11)"}
