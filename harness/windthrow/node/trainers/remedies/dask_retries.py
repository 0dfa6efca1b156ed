"""Bounded retries that wait for Dask's workers."""

import itertools
from typing import Any, Callable

from .retries import call_with_retries


def call_with_dask_retries(
    function: Callable[[], Any], client: Any, worker_count: int, max_retries: int = 3, timeout: float = 300
) -> Any:
    """Like `call_with_retries`. Each retry first waits up to `timeout` seconds for `worker_count` workers."""
    attempt_numbers = itertools.count()

    def run_attempt() -> Any:
        if next(attempt_numbers):
            client.wait_for_workers(worker_count, timeout=timeout)
        return function()

    return call_with_retries(run_attempt, max_retries)
