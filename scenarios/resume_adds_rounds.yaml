# The report was about Ray 2.3's own training loop, and was fixed there. Today the loop is the user's, and one that
# resumes with the full count has the same bug. The fix is the same too: subtract the checkpoint's rounds.
title: A resumed Ray Train job ends with too many trees
source: https://github.com/ray-project/ray/issues/33468
tags: [report, process]
workload:
  script: scripts/resume_adds_rounds.py
faults:
  - {kind: kill, rank: 1, at: {round: 12}}
cases:
  full_count:
    workload: {args: [full]}
    expect: {verdict: wrong, reason: "30 rounds, not 20"}
  rounds_left:
    workload: {args: [left]}
    expect: recovered
