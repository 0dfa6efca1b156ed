"""Checks the result that a job saved with `shards.save_result`."""

import json
import math
import os
import sys
from pathlib import Path

description, actual, source, expected = json.loads(Path(os.environ["WINDTHROW_SHARED"], "result.json").read_text())
if len(actual) != len(expected):
    sys.exit(f"{description}: {len(actual)} value(s), where {source} gives {len(expected)}")
mismatches = [pair for pair in zip(actual, expected) if not math.isclose(*pair, rel_tol=1e-5, abs_tol=1e-5)]
if mismatches:
    worst_pair = max(mismatches, key=lambda pair: abs(pair[0] - pair[1]))
    suffix = f" ({len(mismatches)} of {len(actual)} differ)" if len(actual) > 1 else ""
    sys.exit(f"{description}: {worst_pair[0]:.4g}, where {source} gives {worst_pair[1]:.4g}{suffix}")
