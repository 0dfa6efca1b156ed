"""Samples the distinct rows that the job predicts on, in all its processes, whatever the batches and repetitions."""

from __future__ import annotations

import itertools
import os
from array import array
from pathlib import Path
from typing import Any, Callable

from .. import layout
from ..probe.rows import numpy
from ..protocol.provenance import SAMPLE_SIZE

MAX_CALLS = 2000
"""For each process. Hashing would slow down a job that predicts one row at a time."""
_SAMPLE_FILE, _INCOMPLETE_FILE = (Path(layout.CAPTURES, f"prediction-inputs{suffix}") for suffix in ("", "-incomplete"))
_call_numbers = itertools.count()


def add_call(hash_input: Callable[[], Any]) -> None:
    """Store the lowest hashes that `hash_input()` returns. It returns None for an unsupported type."""
    if (number := next(_call_numbers)) > MAX_CALLS:
        return
    os.makedirs(layout.CAPTURES, exist_ok=True)
    if number == MAX_CALLS or (hashes := hash_input()) is None:
        _INCOMPLETE_FILE.touch()
        return
    # Appending is atomic, so all nodes share the file.
    with open(_SAMPLE_FILE, "ab", buffering=0) as file:
        file.write(numpy.unique(hashes)[:SAMPLE_SIZE].tobytes())


def read_sample() -> list[int]:
    """Return the lowest hashes of all calls, or `[]` if one of them was not sampled."""
    if _INCOMPLETE_FILE.exists() or not _SAMPLE_FILE.exists():
        return []
    return sorted(set(array("I", _SAMPLE_FILE.read_bytes())))[:SAMPLE_SIZE]
