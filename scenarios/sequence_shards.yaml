# Each Parquet file is one sequence of 5,401 x 15, and a worker must get complete sequences, as a ranker must get
# complete queries. An equal split divides them, and drops a row. With one row per sequence, it silently drops a
# sequence. The fix is one row per sequence, and a split that drops nothing.
title: Ray Data's equal split cuts and drops sequences
source: Ray forum
tags: [report]
workload:
  script: scripts/sequence_shards.py
  verify: scripts/whole_sequences.py
cases:
  equal_rows:
    workload: {args: [rows, equal]}
    expect: {verdict: wrong, reason: cut between workers}
  equal_sequences:
    workload: {args: [sequences, equal]}
    expect: {verdict: wrong, reason: 1 of 5 sequences reached no worker}
  all_sequences:
    workload: {args: [sequences, all]}
    expect: {verdict: passed, contains: every sequence is whole}
