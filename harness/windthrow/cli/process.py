"""Standard streams and exit statuses.

A closed pipe is ignored, so that `| head` changes neither a run nor its status. An exception never exits with 1,
which means that the code under test failed.
"""

import functools
import io
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from windthrow.common.errors import HarnessError, InputError
lazy from windthrow.tools.report.text import to_printable


class _PipeSafeFile(io.FileIO):
    _has_failed = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Raise any other error only once: a repeat at interpreter exit would replace the exit status.
            if isinstance(error, BrokenPipeError) or self._has_failed:
                return len(data)
            self._has_failed = True
            raise


def print_error(text: str) -> None:
    print(to_printable(text), file=sys.stderr)


def ignore_broken_pipes() -> None:
    for name in ("stdout", "stderr"):
        if stream := getattr(sys, name):
            raw_file = _PipeSafeFile(stream.fileno(), "w", closefd=False)
            wrapper = io.TextIOWrapper(io.BufferedWriter(raw_file), stream.encoding, stream.errors, line_buffering=True)
            setattr(sys, name, wrapper)
            setattr(sys, f"__{name}__", wrapper)


def handle_errors[**P](command: Callable[P, None]) -> Callable[P, None]:
    """Wrap `command` to exit with 2, 3 or 130. Each command needs it, since Typer maps some exceptions to 1."""

    @functools.wraps(command)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            command(*args, **kwargs)
        except typer.Exit:
            raise
        except typer.Abort:
            sys.exit(130)
        except Exception as error:
            with suppress(OSError):
                print(_format_error(error), file=sys.stderr)
            sys.exit(2 if isinstance(error, InputError) else 3)

    return wrapper


def _format_error(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, HarnessError | OSError):
        return f"error: {error}"
    root = Path(__file__).parents[1]
    frames = reversed(traceback.extract_tb(error.__traceback__))
    frame = next(frame for frame in frames if Path(frame.filename).is_relative_to(root))
    location = f"{Path(frame.filename).relative_to(root)}:{frame.lineno}"
    return f"error: internal windthrow error at {location}: {type(error).__name__}: {str(error)[:1000]}"
