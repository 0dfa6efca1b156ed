title: A job that does not expect its disks to be full
cluster: {workers: 1}
workload: {script: saves.py}
faults:
  - {kind: disk_full, size: 77MiB, at: {round: 2}}
  - {kind: disk_full, size: 77MiB, where: head, at: {round: 2}}
cases:
  fails:
    expect: failed
  lingers:
    workload: {args: [linger]}
