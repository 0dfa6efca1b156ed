"""Tells the job's own code from its libraries', on a thread's stack."""

from __future__ import annotations

import os
import sys

from .. import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Iterator

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
_PROBE = __name__.partition(".")[0]


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    """This frame and those that led to it, without the probe's own."""
    while frame:
        if package(frame) != _PROBE:
            yield frame
        frame = frame.f_back


def package(frame: FrameType) -> str:
    """A script that is installed, such as one of Ray's daemons, belongs to the package that holds it."""
    name, file = frame.f_globals.get("__name__"), frame.f_code.co_filename
    if name == "__main__" and "-packages/" in file:
        return file.rpartition("-packages/")[2].partition("/")[0]
    return str(name).partition(".")[0]


def is_standard(file: str) -> bool:
    return file.startswith((_STANDARD_LIBRARY, "<frozen ")) and "-packages/" not in file


def is_the_jobs_file(file: str) -> bool:
    installed = file.startswith((layout.STACK, layout.TOOLBOX, "<built-in")) or "-packages/" in file
    return not (installed or is_standard(file) or file.endswith((".pyx", ".pxi")))


def file_of(frame: FrameType) -> str:
    """Newer releases of cloudpickle send a function without its file's name, but keep its module's."""
    file = frame.f_code.co_filename
    return str(frame.f_globals.get("__file__", file)) if file == "<dynamic-code>" else file


def is_the_jobs(frame: FrameType) -> bool:
    """Code that is in no file is mostly what libraries generate."""
    return is_the_jobs_file(file_of(frame)) and not file_of(frame).startswith("<")


def line_of(frame: FrameType) -> str:
    return f"{os.path.basename(file_of(frame))}:{frame.f_lineno}"


def jobs_line() -> str:
    """The innermost line of the job's own that this thread is at, or nothing."""
    return next(map(line_of, filter(is_the_jobs, outwards(sys._getframe()))), "")
