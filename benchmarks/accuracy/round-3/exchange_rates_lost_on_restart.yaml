title: A restarted worker lacks the exchange rates that client.run installed
stack: dask-latest
cluster: {engine: dask}
workload:
  script: exchange_rates_lost_on_restart.py
  files: [common.py]
  env: {DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING: "False"}
faults:
  - {kind: kill, rank: 1, at: {round: 12}}
expect: wrong
