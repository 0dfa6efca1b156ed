"""Fills the size-limited disks that the backend created, and runs `node.write_watch` while a fault needs it."""

from __future__ import annotations

import errno
import json
import os
import subprocess
import threading
from pathlib import Path

from .. import layout
from ..protocol.message import encode_message
from ..protocol.requests import FillDisk, FindFailedWrite, TearSave
from . import logs, processes

sizes: dict[str, int] = {}
"""The disk size for each directory on a size-limited disk. No other directory is ever filled."""
_filler_fds: dict[str, list[int]] = {}
_CODE = f"import sys; sys.path += ['{layout.TOOLBOX}/lib']; from windthrow.node.write_watch.main import main; main()"
_watch_names: set[str] = set()
_tracer: subprocess.Popen[bytes] | None = None
_lock = threading.Lock()


def fill_disks(request: FillDisk) -> None:
    for directory in request.directories:
        disk = os.statvfs(directory)
        if disk.f_blocks * disk.f_frsize != sizes.get(directory):
            raise RuntimeError(f"{directory} is not on the size-limited disk that was requested from the backend")
        path = Path(directory, f".windthrow-{request.name}")
        fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW)
        _filler_fds.setdefault(request.name, []).append(fd)
        if request.is_last:
            path.unlink()
        _grow_file(fd, request.free_bytes)


def _grow_file(fd: int, free_bytes: int) -> None:
    while (excess := (disk := os.fstatvfs(fd)).f_bavail * disk.f_frsize - free_bytes) >= disk.f_frsize:
        try:
            os.posix_fallocate(fd, os.fstat(fd).st_size, excess - excess % disk.f_frsize)
        except OSError as error:
            # The job may have allocated some of the space concurrently.
            if error.errno != errno.ENOSPC:
                raise


def release_disks(name: str) -> None:
    for fd in _filler_fds.pop(name, []):
        os.close(fd)
    stop_watching(name)


def poll_watch(request: FindFailedWrite | TearSave) -> str | None:
    """Start the watch for `request` if it is new, and return its result so far."""
    global _tracer
    with _lock:
        if not _tracer:
            command = [layout.PYTHON, "-I", "-S", "-c", _CODE]
            _tracer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            processes.protected_pids.add(_tracer.pid)
        assert _tracer.stdin
        assert _tracer.stdout
        _watch_names.add(request.name)
        pids = [request.pid] if isinstance(request, TearSave) else processes.list_non_fault_pids()
        _tracer.stdin.write(f"{json.dumps([encode_message(request), pids])}\n".encode())
        _tracer.stdin.flush()
        if not (response := _tracer.stdout.readline()):
            raise RuntimeError(f"the write tracer exited with status {_tracer.wait()}")
        return logs.scrub_text(json.loads(response)) or None


def stop_watching(name: str) -> None:
    global _tracer
    with _lock:
        _watch_names.discard(name)
        if _tracer and not _watch_names:
            _tracer.communicate()
            processes.protected_pids.discard(_tracer.pid)
            _tracer = None
