# The data goes through tune.with_parameters, but the custom metric names a global
# DataFrame, so the whole frame is pickled into the trainable. The caller is told only that a "tracked actor is not
# managed by this event manager"; the cause is in the log. The fix hands the metric its frame with functools.partial.
# The report's first symptom, "Error 104 while writing to socket", came from Redis, which Ray no longer uses.
title: A custom metric drags a global DataFrame into a Tune trainable
source: Ray forum
tags: [quick, report]
stack: ray-latest
workload:
  script: scripts/large_closure.py
cases:
  global_frame:
    workload: {args: [global]}
    expect:
      verdict: failed
      matches: 'The actor ImplicitFunc is too large \(\d+ MiB > FUNCTION_SIZE_ERROR_THRESHOLD=95 MiB\)'
  passed_frame:
    workload: {args: [partial]}
    expect: passed
