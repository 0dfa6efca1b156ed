"""Reads a job's final traceback: its error, the user's line, and whether a failed collective explains it."""

import posixpath
import re
from typing import NamedTuple

from windthrow.checker.analysis.tracebacks import Frame, PrintedError, PrintedErrors, is_engine_file, is_wrapper
from windthrow.node import layout
from windthrow.record.attempts import LIBRARY_ERRORS

_JOB_DIRECTORY = re.compile(rf"{layout.WORK}/|.*/runtime_resources/(working_dir|py_modules)_files/[^/]+/")
_DISTRIBUTED_MODULES = re.compile(r"/site-packages/(\w+_ray/|(xgboost|lightgbm)/(dask|spark|tracker|collective|rabit))")
_COLLECTIVE_ERROR = re.compile(r"(?i)socket|all_?reduce|all_?gather|broadcast|collective|rabit|tracker|connect|\bpoll")
_LOST_PEER_ERROR = re.compile(r"(Connection\w*|BrokenPipe|EOF|\w*Timeout)Error")
_INPUT_ERROR = re.compile(r"(FileNotFound|FileExists|Permission|Type|Unpickling|JSONDecode)Error")


class LastError(NamedTuple):
    text: str
    line: str | None
    """The innermost frame in the job's own files, as `train.py:12`."""
    is_independent: bool
    """True unless a failed collective or a lost worker explains it, or the job raised it to abort after one."""


def read_last_error(errors: PrintedErrors, exit_time: float, last_rank_end: float) -> LastError | None:
    """Return the job's last error. `last_rank_end` is when the last rank exited the job's last attempt."""
    chain, wrapped_errors = errors.get_last_traceback(exit_time)
    if not chain:
        return None
    # An engine's wrapper includes the workers' errors, some of which may only be effects of a peer's. Ray Train
    # truncates those that it includes, so the errors that the workers printed are searched too.
    worker_errors = errors.get_worker_errors(last_rank_end, exit_time) if is_wrapper(chain[-1].text) else []
    for error in [*wrapped_errors, *reversed(chain), *worker_errors]:
        if not (_is_secondary_error(error) or _is_deliberate_abort(error)):
            return LastError(error.text, _find_user_line([error, chain[-1]]), is_independent=True)
    return LastError(chain[-1].text, _find_user_line([*wrapped_errors, *reversed(chain)]), is_independent=False)


def find_error_location(text: str, errors: PrintedErrors) -> str | None:
    """Return the line of the user's code at which the exception `text` was raised."""
    return _find_user_line(
        [error for error in reversed(errors.all_errors) if f"{text} (".startswith(f"{error.text} (")]
    )


def _is_secondary_error(error: PrintedError) -> bool:
    if is_wrapper(error.text) or _LOST_PEER_ERROR.match(error.text):
        return True
    if error.text.startswith(LIBRARY_ERRORS):
        return bool(_COLLECTIVE_ERROR.search(re.sub(r"\S*/\S*", "", error.text)))
    is_from_engine = is_engine_file(error.source_file) or _DISTRIBUTED_MODULES.search(error.source_file)
    return bool(is_from_engine or not error.source_file) and not _INPUT_ERROR.match(error.text)


def _is_deliberate_abort(error: PrintedError) -> bool:
    """Return True for a `raise` in the user's code, as after a retry loop, unless its type signals bad input."""
    frame = error.frames[-1] if error.frames else None
    is_explicit = frame and _get_user_file(frame) and re.search(r"(^|: )raise\b", frame.source)
    return bool(is_explicit) and not _INPUT_ERROR.match(error.text) and not error.text.startswith("ValueError")


def _find_user_line(errors: list[PrintedError]) -> str | None:
    frames = (frame for error in errors for frame in reversed(error.frames))
    return next((f"{file}:{frame.line}" for frame in frames if (file := _get_user_file(frame))), None)


def _get_user_file(frame: Frame) -> str | None:
    """Return the last two path components, or None for a library or built-in trainer. Python 3.8 paths are relative."""
    job_directory = _JOB_DIRECTORY.match(frame.file)
    is_relative = frame.file.endswith(".py") and not frame.file.startswith("/")
    if not (job_directory or is_relative) or "windthrow_trainers/" in frame.file:
        return None
    return "/".join(posixpath.normpath(frame.file[job_directory.end() if job_directory else 0 :]).split("/")[-2:])
