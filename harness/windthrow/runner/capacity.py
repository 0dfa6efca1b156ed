"""Computes how many parallel runs this machine supports, and whether a cell fits in its memory."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache as memoize
from pathlib import Path

import psutil
from filelock import Timeout

from windthrow.cluster import backends
from windthrow.common import cache
from windthrow.common.errors import HarnessError, InputError
from windthrow.runner.cancellation import POLL_INTERVAL, Cancellation

_NODE_MEMORY_BYTES, _DEFAULT_NODE_COUNT = 1 << 30, 3
"""A Ray node with a small job, and the twin's node beside it."""
_IDLE_CPU_PERCENT = 70
_SAMPLE_INTERVAL, _START_INTERVAL, _WARMUP_SECONDS = 4, 20, 45
"""In seconds."""
_CGROUP_LIMIT_PATHS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Capacity:
    """The resources that this machine has for the nodes of `backend`."""

    backend: str

    def get_free_memory(self) -> int:
        return min([psutil.virtual_memory().available, *_read_limits(self.backend)])

    def get_parallelism(self, node_count: int = _DEFAULT_NODE_COUNT) -> int:
        cpu_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return max(1, min(cpu_count, self.get_free_memory() // (node_count * _NODE_MEMORY_BYTES)))

    def can_fit(self, node_count: int) -> bool:
        """Return whether `node_count` nodes and their twins fit in free memory."""
        return self.get_free_memory() > node_count * _NODE_MEMORY_BYTES

    def require_memory(self, memory: int, cell_id: str) -> None:
        """Raise HarnessError if `memory` exceeds the machine's total memory."""
        if memory:
            _check_memory(memory, min([psutil.virtual_memory().total, *_read_limits(self.backend)]), cell_id, "in all")

    @contextmanager
    def reserve_memory(self, memory: int, cell_id: str, cancellation: Cancellation) -> Iterator[None]:
        """Serialize the cells that declare `needs.memory`, so that two never count on the same free memory."""
        lock = cache.lock_entry("capacity", "memory")
        while memory and not (lock.is_locked or cancellation.reason):
            with suppress(Timeout):
                lock.acquire(timeout=POLL_INTERVAL)
        try:
            _check_memory(memory, self.get_free_memory(), cell_id, "free")
            yield
        finally:
            lock.release()


@memoize
def _read_limits(backend: str) -> list[int]:
    """Return the limits of the container that windthrow runs in, and of the engine of `backend`."""
    texts = [path.read_text().strip() for path in map(Path, _CGROUP_LIMIT_PATHS) if path.exists()]
    backend_limit = backends.get_backend(backend).get_memory_limit()
    return [*(int(text) for text in texts if text.isdecimal()), *filter(None, [backend_limit])]


def parse_jobs(text: str) -> int | None:
    """Parse the value of `-j`. Return None for `auto`."""
    if text != "auto" and not (text.isdecimal() and 0 < int(text) <= 256):
        raise InputError(f"-j takes `auto` or a number from 1 to 256, not {text!r}")
    return None if text == "auto" else int(text)


def _check_memory(required: int, available: int, cell_id: str, qualifier: str) -> None:
    if required > available:
        sizes = f"{required / 2**30:.1f} GiB of memory, and this machine has {available / 2**30:.1f} GiB {qualifier}"
        raise HarnessError(f"{cell_id} was not run: it needs {sizes}")


class LoadThrottle:
    """Throttles an audit's runs under `-j auto`. Runs mostly wait, so an idle machine gets up to 50% more."""

    def __init__(self, capacity: Capacity) -> None:
        self.base_count = capacity.get_parallelism()
        self.max_parallelism = self.base_count + max(self.base_count // 2, 1)
        self._capacity, self._sampled_at, self._is_idle = capacity, time.monotonic(), False
        psutil.cpu_percent()

    def can_start(self, running_count: int, finished_count: int, seconds_since_start: float) -> bool:
        now = time.monotonic()
        if now - self._sampled_at >= _SAMPLE_INTERVAL:
            self._sampled_at, self._is_idle = now, psutil.cpu_percent() < _IDLE_CPU_PERCENT
        if not running_count:
            return True
        # One run can keep two CPUs busy, and the first result should arrive early.
        if not finished_count and running_count == 1 and self.base_count <= 2 and seconds_since_start < _WARMUP_SECONDS:
            return False
        is_idle = self._is_idle and now - self._sampled_at < seconds_since_start
        has_capacity = running_count < self.base_count or (is_idle and self._capacity.can_fit(_DEFAULT_NODE_COUNT))
        # Cluster startup is the busiest part of a run, so starts are staggered.
        return has_capacity and seconds_since_start >= _START_INTERVAL / self.base_count
