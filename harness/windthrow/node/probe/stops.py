"""Detects when the job's code stops work deliberately. The same calls from a library or an engine are ignored.

Every Python process on a node imports this module, so it imports the rest of the probe only to send a report.
"""

from __future__ import annotations

import os
import sys

from .frames import is_job_file, is_stdlib_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Sequence

_STOP_EXCEPTIONS = ("TimeoutError", "StopIteration", "KeyboardInterrupt", "SystemExit", "CancelledError")


def is_deliberate(error: BaseException) -> bool:
    """Return whether the job raised `error` to stop a training: it has a stop class, and wraps no other error."""
    import opcode

    frames, traceback = [], error.__traceback__
    while traceback and traceback.tb_next:
        frames.append(traceback.tb_frame)
        traceback = traceback.tb_next
    if not traceback or not is_job_file(traceback.tb_frame.f_code.co_filename):
        return False
    if traceback.tb_frame.f_code.co_code[traceback.tb_lasti] != opcode.opmap["RAISE_VARARGS"]:
        return False
    context_traceback = error.__context__ and error.__context__.__traceback__
    if error.__cause__ or (context_traceback and context_traceback.tb_frame in (*frames, traceback.tb_frame)):
        return False
    error_type = type(error)
    if error_type.__name__ in _STOP_EXCEPTIONS or error_type.__module__ in ("__main__", "__mp_main__"):
        return True
    # A class that was pickled by value may name a module that this process never imported.
    module = sys.modules.get(error_type.__module__)
    return module is None or is_job_file(getattr(module, "__file__", None) or "<built-in>")


def create_hook(calls: Sequence[str]) -> Callable[[Any], None]:
    """Return a hook that instruments `calls` in a module whose exit handler terminates the job's remaining work."""

    def instrument_module(module: Any) -> None:
        import atexit

        for call in calls:
            owner, _, name = call.rpartition(".")
            target = getattr(module, owner, None) if owner else module
            if hasattr(target, name):
                _instrument_call(target, name, call if owner else f"{module.__name__}.{name}")
        # Exit handlers run in reverse order of registration, so this one precedes the module's own cleanup.
        atexit.unregister(_report_exit)
        atexit.register(_report_exit)

    return instrument_module


HOOKS = {"multiprocessing.util": create_hook(())}


def instrument_signals() -> None:
    """Instrument `os.kill` and `os.killpg`, which `subprocess`, `multiprocessing` and psutil all use."""
    _instrument_call(os, "kill", "os.kill", _is_kill_of_other_process)
    _instrument_call(os, "killpg", "os.killpg", _is_kill_of_other_process)


def _is_kill_of_other_process(pid: int = 0, signum: int = 0, *_: Any) -> bool:
    import signal

    return pid != os.getpid() and signum in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def _instrument_call(target: Any, name: str, call: str, is_stop: Callable[..., bool] | None = None) -> None:
    original = getattr(target, name)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (not is_stop or is_stop(*args)) and _is_called_by_job(sys._getframe().f_back):
            _report_stop(call)
        return original(*args, **kwargs)

    # The wrapper is pickled by these names, so they must resolve to it.
    is_method = isinstance(target, type)
    wrapper.__module__ = target.__module__ if is_method else target.__name__
    wrapper.__name__, wrapper.__qualname__ = name, call if is_method else name
    wrapper.__doc__, wrapper.__dict__["__wrapped__"] = original.__doc__, original
    setattr(target, name, wrapper)


def _is_called_by_job(frame: FrameType | None) -> bool:
    while frame and (is_stdlib_file(frame.f_code.co_filename) or "/psutil/" in frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None and is_job_file(frame.f_code.co_filename)


def _report_exit() -> None:
    multiprocessing = sys.modules.get("multiprocessing.process")
    # At this point, Python has already removed `__file__` from `__main__`.
    script = getattr(sys.modules["__main__"].__loader__, "path", None)
    if script and is_job_file(script) and not (multiprocessing and multiprocessing.parent_process()):
        _report_stop("exit")


def _report_stop(call: str) -> None:
    from ..protocol.reports import StopRequested
    from .connection import send_report

    send_report(StopRequested(call))
