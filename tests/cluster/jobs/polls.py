"""Polls for a file that is never created."""

import os
import time

while not os.path.exists("never"):
    time.sleep(1)
