"""Sends nothing between nodes, and exits when the last fault creates `end`. In the twin, `begin` does not exist."""

import os
import time
from pathlib import Path

shared_directory = Path(os.environ["WINDTHROW_SHARED"])
time.sleep(3)
while (shared_directory / "begin").exists() and not (shared_directory / "end").exists():
    time.sleep(0.05)
