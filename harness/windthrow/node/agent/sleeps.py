"""Tracks the timed sleeps of the job's threads and commands, and ends the library waits that the harness skips."""

from __future__ import annotations

import ast
import itertools
import re
import socket
import struct
import time
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Iterator

import psutil

from ..protocol.events import Sleep, WaitSkipped, WaitStarted
from ..protocol.message import decode_message
from . import channel, logs

_SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_INFINITE_ITERATORS = {"count", "cycle", "repeat", "iter"}
_ids = itertools.count(1)
_sleeps: dict[int, tuple[Sleep, float]] = {}
"""Each sleep with its start time."""
_waits: dict[int, tuple[socket.socket, float]] = {}
"""Each wait's connection with its deadline."""


def track_connection(connection: socket.socket) -> None:
    """Track the sleep or library wait that lasts as long as `connection` is open."""
    pid = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    sleep_id = next(_ids)
    with connection, connection.makefile("rb") as lines, suppress(ConnectionError):
        if (line := lines.readline()).endswith(b"\n"):
            message: Sleep | WaitStarted = decode_message(line.decode())
            if isinstance(message, Sleep):
                _sleeps[sleep_id] = replace(message, pid=pid, number=sleep_id), time.monotonic()
            else:
                _waits[sleep_id] = connection, time.monotonic() + message.seconds
                channel.emit_event(WaitStarted(message.seconds, sleep_id))
            lines.read()
    _sleeps.pop(sleep_id, None)
    _waits.pop(sleep_id, None)


def skip_wait(wait_id: int) -> None:
    with suppress(KeyError, OSError):
        connection, deadline = _waits.pop(wait_id)
        channel.emit_event(WaitSkipped(round(max(deadline - time.monotonic(), 0), 3)))
        connection.sendall(b"\n")


def list_sleeps(job: list[psutil.Process]) -> list[Sleep]:
    """Return the current sleeps in `job`. An overdue one is omitted, because its process is stopped."""
    pids, timestamp = {process.pid for process in job}, time.monotonic()
    sleeps = [(sleep, timestamp - start) for sleep, start in list(_sleeps.values()) if sleep.pid in pids]
    return [_prepare_sleep(sleep, age) for sleep, age in (*sleeps, *_find_commands(job)) if age < sleep.seconds]


def _prepare_sleep(sleep: Sleep, age: float) -> Sleep:
    location, is_bounded = logs.scrub_text(sleep.place), is_in_bounded_loop(sleep.callers or [])
    return replace(sleep, place=location, callers=None, in_a_for_loop=is_bounded, slept=round(age, 3))


def _find_commands(job: list[psutil.Process]) -> Iterator[tuple[Sleep, float]]:
    for process in job:
        with suppress(psutil.Error):
            if process.name() == "sleep" and (seconds := parse_duration(process.cmdline()[1:])):
                age = time.clock_gettime(time.CLOCK_BOOTTIME) - (process.create_time() - psutil.boot_time())
                yield Sleep(seconds, "a `sleep` command", pid=process.pid), age


def parse_duration(args: list[str]) -> float:
    """Return the seconds that `sleep` waits with `args`, or 0 if that is not a finite duration, as with `infinity`."""
    matches = [re.fullmatch(r"(\d{1,9}\.?\d*|\.\d+)([smhd]?)", argument) for argument in args]
    return sum(float(match[1]) * _SECONDS_PER_UNIT[match[2]] for match in matches if match) if all(matches) else 0


def is_in_bounded_loop(callers: list[str]) -> bool:
    """Return whether the innermost loop is a finite `for`. `callers` are PATH:LINE entries, innermost first."""
    for caller in callers:
        path, _, line = caller.rpartition(":")
        loops = [(first, is_bounded) for first, last, is_bounded in _find_loops(path) if first <= int(line) <= last]
        if loops:
            return max(loops)[1]
    return False


@lru_cache(maxsize=256)
def _find_loops(path: str) -> list[tuple[int, int, bool]]:
    """Return each loop's first line, last line and whether it is bounded. A notebook cell has no file to parse."""
    try:
        nodes = list(ast.walk(ast.parse(Path(path).read_bytes())))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return []
    loops = [node for node in nodes if isinstance(node, (ast.For, ast.AsyncFor, ast.While))]
    return [(loop.lineno, loop.end_lineno or 0, isinstance(loop, ast.For) and _is_finite(loop.iter)) for loop in loops]


def _is_finite(iterable: ast.expr) -> bool:
    funcs = [node.func for node in ast.walk(iterable) if isinstance(node, ast.Call)]
    return not _INFINITE_ITERATORS & {getattr(func, "id", None) or getattr(func, "attr", None) for func in funcs}
