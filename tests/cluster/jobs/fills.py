"""Fills the disk, and exits 0."""

import contextlib

with contextlib.suppress(OSError), open("/tmp/filler", "wb", buffering=0) as file:
    for _ in range(200):
        file.write(bytes(1 << 20))
