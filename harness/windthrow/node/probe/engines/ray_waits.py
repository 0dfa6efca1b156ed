"""Lets the harness skip the fixed waits of xgboost_ray and lightgbm_ray before a restart.

Each waits 5 seconds twice for its old actors to stop, and xgboost_ray 5 more for a tracker that never exits.
"""

from __future__ import annotations

import os
import select
import socket
import sys
import time
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from ... import layout
from ...protocol.events import SLEEP_SOCKET, WaitStarted
from ...protocol.message import encode_message
from .. import frames
from ..wrapping import wrap_function

_MIN_SECONDS = 5
_POLL_INTERVAL = 0.02


@contextmanager
def _report_wait(seconds: float) -> Iterator[Callable[[float], bool]]:
    """Yield a function that blocks for at most `timeout` seconds, and returns whether to skip the rest of the wait."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SLEEP_SOCKET)
        connection.sendall(encode_message(WaitStarted(seconds)).encode())
        poller = select.poll()
        poller.register(connection, select.POLLIN)
        yield lambda timeout: bool(poller.poll(timeout * 1000))


def _can_skip() -> bool:
    """Return whether this thread is in a non-elastic `train`. Elastic training re-adds lost actors on a timer."""
    callers = (caller for caller in frames.walk_stack(sys._getframe()) if "ray_params" in caller.f_code.co_varnames)
    frame = next(callers, None)
    is_training = frame is not None and frame.f_code.co_name in ("train", "_train")
    return bool(frame and is_training and not getattr(frame.f_locals["ray_params"], "elastic_training", True))


class _TimeProxy:
    """Replaces the `time` module in a wrapper's main module."""

    def __getattr__(self, name: str) -> Any:
        return getattr(time, name)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as `time`, because Ray pickles some of the wrappers' functions with their globals."""
        return __import__, ("time",)

    def sleep(self, seconds: float) -> None:
        if seconds < _MIN_SECONDS or not _can_skip():
            getattr(time.sleep, "__wrapped__", time.sleep)(seconds)
            return
        with _report_wait(seconds) as wait_for_skip:
            wait_for_skip(seconds)


def _stop_tracker(stop: Any, tracker: Any) -> None:
    join = tracker.join

    def join_unless_skipped(timeout: float) -> None:
        deadline = time.monotonic() + timeout
        with _report_wait(timeout) as wait_for_skip:
            while tracker.is_alive() and time.monotonic() < deadline and not wait_for_skip(0):
                join(_POLL_INTERVAL)

    # After a successful training, the tracker exits by itself.
    if sys.exc_info()[1] and _can_skip():
        tracker.join = join_unless_skipped
    try:
        stop(tracker)
    finally:
        vars(tracker).pop("join", None)


def _instrument_main(module: Any) -> None:
    module.time = _TimeProxy()
    wrap_function(module, "_stop_rabit_tracker", _stop_tracker)


# Only the driver skips waits. In a worker, the training is one of several, as in a hyperparameter search.
_IS_ENABLED = layout.SKIP_WAITS_ENV in os.environ and "RAY_RAYLET_PID" not in os.environ
HOOKS = dict.fromkeys(("xgboost_ray.main", "lightgbm_ray.main"), _instrument_main) if _IS_ENABLED else {}
