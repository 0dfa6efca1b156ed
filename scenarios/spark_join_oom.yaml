# The report blamed L-BFGS, whose first count is where the job dies. But that count only triggers the preceding join,
# which carries wide, unused columns through one shuffle partition. In 2015 the heap filled in the join's hash table.
# Now it fills as the joined rows are cached. The fix is many more partitions, and only the required columns.
title: A join that feeds logistic regression fills the executors' heap
source: Spark users list, March 2015
tags: [report, heavy]
cluster: {engine: spark}
needs: {memory: 5GiB}
workload:
  script: scripts/spark_join_oom.py
cases:
  wide_join:
    workload: {args: [wide]}
    expect: {verdict: failed, reason: "OutOfMemoryError: Java heap space"}
  narrow_join:
    workload: {args: [narrow]}
    expect: {verdict: passed, contains: "L-BFGS took"}
