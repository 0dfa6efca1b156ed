"""Bounded retries, for trainers that have no restart of their own."""

import traceback
from typing import Any, Callable


def call_with_retries(function: Callable[[], Any], max_retries: int = 3) -> Any:
    """Return `function()`. Call it again after each of up to `max_retries` errors, and raise the next one."""
    for _ in range(max_retries):
        try:
            return function()
        except Exception:
            traceback.print_exc()
    return function()
