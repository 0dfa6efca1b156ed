"""Prints a gigabyte with one marker line in the middle, and leaves an orphan that holds its stdout open."""

import os
import subprocess
import sys

subprocess.Popen(["sleep", "3000"], start_new_session=True)
chunk = (b"x" * 99 + b"\n") * 10_000
for index in range(1000):
    sys.stdout.buffer.write(chunk if index % 100 else b"\xff" * 1_000_000 + b"\n")
    if index == 500:
        print("the needle, and", os.environ["TOKEN"])
raise KeyError(os.environ["TOKEN"])
