"""Reports the job's timed sleeps to the agent, so that a backoff is not classified as a hang.

It wraps `time.sleep`, `Event.wait` with a timeout and `asyncio.sleep`, also if a package such as tenacity calls them.
Every Python process on a node loads this module, so most imports are deferred until the first sleep.
"""

from __future__ import annotations

import sys
import time

from . import engines
from .frames import format_location, get_file, get_package, is_job_file, is_stdlib_file, walk_stack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from socket import socket
    from types import FrameType
    from typing import Any, Callable

_MIN_SECONDS, _MAX_SECONDS = 0.1, 10**9
_MAX_CALLERS = 5
_NOTEBOOK_RUNNERS = {"nbclient", "jupyter_client", "ipykernel", "papermill"}
_IGNORED_PACKAGES = {*engines.PACKAGES, *_NOTEBOOK_RUNNERS, "xgboost", "lightgbm"}
"""Sleeps in these packages are polling intervals, and are not reported."""
_EXECUTOR_PACKAGES = {*_IGNORED_PACKAGES, "concurrent", "multiprocessing"}
"""A thread that one of these packages started runs the job's work. Any other is a background thread."""


_max_watchdog_timeout = [0.0]


def _report_watchdog(timeout: float) -> None:
    if timeout > _max_watchdog_timeout[0]:
        from ..protocol.reports import WatchdogSet
        from .connection import send_report

        _max_watchdog_timeout[0] = timeout
        send_report(WatchdogSet(float(timeout)))


def _is_any_thread_training() -> bool:
    """Return whether a thread is in a training call, during which a sleeping background thread may be a watchdog."""
    modules = (frame.f_globals.get("__name__") for leaf in sys._current_frames().values() for frame in walk_stack(leaf))
    return any(module in ("xgboost.training", "lightgbm.engine") for module in modules)


def _list_callers() -> list[FrameType]:
    """Return the calling frames, innermost first, except those of asyncio and of this module."""
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame:
        if get_package(frame) != "asyncio" and frame.f_globals is not globals():
            frames.append(frame)
        frame = frame.f_back
    return frames


def _report_sleep(seconds: float, can_wake: bool) -> socket | None:
    frames = _list_callers()
    if not frames or is_stdlib_file(get_file(frames[0])) or get_package(frames[0]) in _IGNORED_PACKAGES:
        return None
    import socket
    import threading

    from ..protocol.events import SLEEP_SOCKET, Sleep
    from ..protocol.message import encode_message

    job_frames = [frame for frame in frames if is_job_file(get_file(frame))]
    thread_owner = next((get_package(frame) for frame in reversed(frames) if get_package(frame) != "threading"), "")
    is_main = threading.get_ident() == threading.main_thread().ident
    is_background = not is_main and thread_owner not in _EXECUTOR_PACKAGES
    if is_background and not job_frames:
        return None
    if is_background and seconds > _max_watchdog_timeout[0] and _is_any_thread_training():
        _report_watchdog(seconds)
    location = format_location((job_frames or frames)[0])
    sleep = Sleep(seconds, location, threading.get_ident(), is_background, holds_its_process=is_main and not can_wake)
    sleep.callers = [f"{get_file(frame)}:{frame.f_lineno}" for frame in frames[:_MAX_CALLERS]]
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(SLEEP_SOCKET)
        connection.sendall(encode_message(sleep).encode())
    except BaseException:
        connection.close()
        raise
    return connection


class _SleepContext:
    """Holds a connection to the agent open during a sleep, so that the process's death also ends the sleep."""

    def __init__(self, seconds: Any, can_wake: bool) -> None:
        self._seconds, self._can_wake = seconds, can_wake

    def __enter__(self) -> None:
        try:
            is_long = _MIN_SECONDS <= self._seconds < _MAX_SECONDS
            self._connection = _report_sleep(float(self._seconds), self._can_wake) if is_long else None
        except (TypeError, ValueError, OSError, ImportError):
            # The wrapped call rejects an invalid argument. The process may also be out of descriptors, or exiting.
            self._connection = None

    def __exit__(self, *exc_info: object) -> None:
        if self._connection:
            self._connection.close()


class _TimeSleep:
    """Replaces `time.sleep`. Like the built-in, and unlike a function, it does not bind as a class attribute."""

    def __init__(self, sleep: Callable[..., None]) -> None:
        self.__wrapped__ = sleep
        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(self, name, getattr(sleep, name))

    def __call__(self, seconds: float, /) -> None:
        with _SleepContext(seconds, can_wake=False):
            self.__wrapped__(seconds)

    def __reduce__(self) -> str:
        return "sleep"


def _instrument_threading(module: Any) -> None:
    import functools

    wait = module.Event.wait

    @functools.wraps(wait)
    def wrapper(self: Any, timeout: float | None = None) -> Any:
        if timeout is None or self.is_set():
            return wait(self, timeout)
        with _SleepContext(timeout, can_wake=True):
            return wait(self, timeout)

    module.Event.wait = wrapper


def _instrument_asyncio(module: Any) -> None:
    import functools

    sleep = module.sleep

    @functools.wraps(sleep)
    async def wrapper(delay: float, *args: Any, **kwargs: Any) -> Any:
        with _SleepContext(delay, can_wake=True):
            return await sleep(delay, *args, **kwargs)

    module.sleep = wrapper


HOOKS = {"threading": _instrument_threading, "asyncio.tasks": _instrument_asyncio}


def instrument_sleeps() -> None:
    """Instrument the modules that are already loaded. The import hook applies `HOOKS` to the others."""
    import faulthandler

    original = faulthandler.dump_traceback_later

    def wrapper(timeout: float, repeat: bool = False, file: Any = None, exit: bool = False, **kwargs: Any) -> None:
        original(timeout, repeat, file, exit, **kwargs)
        if exit:
            _report_watchdog(timeout)

    wrapper.__module__, wrapper.__qualname__ = "faulthandler", original.__name__  # it is pickled by these names
    faulthandler.dump_traceback_later = wrapper
    time.sleep = _TimeSleep(time.sleep)  # type: ignore[assignment]
    if "threading" in sys.modules:
        _instrument_threading(sys.modules["threading"])
