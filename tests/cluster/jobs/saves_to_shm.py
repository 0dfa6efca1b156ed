"""Writes to the node's /dev/shm. If a fault is filling it, first waits until it is full."""

import os
import time

time.sleep(5)
while os.path.exists("/dev/shm/all") and not os.path.exists("/tmp/filled"):
    time.sleep(0.05)
with open("/dev/shm/model", "wb") as file:
    file.write(bytes(10**6))
