title: A custom metric drags a global DataFrame into a Tune trainable
tags:
- quick
- report
stack: ray-latest
workload:
  script: scripts/large_closure.py
  args:
  - global
expect:
  verdict:
  - failed
  matches:
  - The actor ImplicitFunc is too large \(\d+ MiB > FUNCTION_SIZE_ERROR_THRESHOLD=95 MiB\)
