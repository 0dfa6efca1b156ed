"""Kills a process while it saves a model.

A file's size is known only when it is complete. So the writer is stopped just before it closes, syncs or renames the
file, the file is truncated, and the writer is killed. The result is the same as that of a crash at that byte.
"""

from __future__ import annotations

import os
import signal
import socket
import stat
import struct
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

from ..protocol.requests import TearSave
from .tracer import SystemCall, SystemCallObserver

_TEMP_DIRECTORIES = ("/tmp/", "/var/tmp/", "/dev/shm/")
"""Models are staged here, as Ray Train's checkpoints are. Only the final copy is truncated."""
_MAX_COMPRESSION_RATIO = 20
"""A file smaller than the model by more than this factor is not the model, but for example its metadata."""


class TornSave(SystemCallObserver):
    def __init__(self, request: TearSave) -> None:
        self._request, self._model_size = request, request.size
        self._open_files: dict[str, str] = {}
        """The /proc descriptor link of each file that was written to, by path."""
        self._uploaded_bytes: Counter[str] = Counter()
        """By socket. The server accepts one request per connection."""
        self._is_s3_socket: dict[str, bool] = {}

    def handle_entry(self, call: SystemCall) -> None:
        if not os.path.exists(f"/proc/{self._request.pid}/task/{call.thread}"):
            return
        if call.name.startswith("rename"):
            while self._open_files and not self.evidence:
                self._tear_file(*self._open_files.popitem())
            return
        path = os.readlink(call.link)
        if not call.is_write:
            if self._open_files.pop(path, None):
                self._tear_file(path, call.link)
        elif path.startswith("socket:"):
            self._tear_upload(call, path)
        elif path not in self._open_files and self._can_be_model(call, path):
            self._open_files[path] = call.link.replace(f"/{call.thread}/", f"/{self._request.pid}/", 1)

    def handle_exit(self, call: SystemCall, result: int) -> None:
        if call.is_write and result > 0 and self._is_s3_socket.get(path := os.readlink(call.link)):
            self._uploaded_bytes[path] += result

    def _can_be_model(self, call: SystemCall, path: str) -> bool:
        flags = int(Path(call.link.replace("/fd/", "/fdinfo/")).read_text().split("flags:")[1].split()[0], 8)
        is_log = flags & os.O_APPEND or call.link.endswith(("/1", "/2"))
        is_ignored = any(fnmatchcase(path, pattern) for pattern in [*self._request.ignored_patterns, "*/__pycache__/*"])
        return stat.S_ISREG(os.stat(call.link).st_mode) and not (is_log or is_ignored)

    def _tear_file(self, path: str, link: str) -> None:
        size = os.stat(link).st_size
        if path.startswith(_TEMP_DIRECTORIES):
            self._model_size = self._model_size or size
        elif size and size * _MAX_COMPRESSION_RATIO >= self._model_size:
            os.truncate(link, int(size * self._request.fraction))
            self._kill_writer(f"{os.stat(link).st_size} of the {size} bytes of {path} written")

    def _tear_upload(self, call: SystemCall, name: str) -> None:
        if name not in self._is_s3_socket:
            self._is_s3_socket[name] = _find_peer(self._request.pid, name) == (self._request.s3_address or "none")
        if not (self._is_s3_socket[name] and self._model_size):
            return
        # The call that would exceed the threshold never runs, so the request stays incomplete.
        if self._uploaded_bytes[name] + _get_send_size(call) > self._model_size * self._request.fraction:
            self._kill_writer(f"its upload of {self._model_size} bytes unfinished")

    def _kill_writer(self, state: str) -> None:
        os.kill(self._request.pid, signal.SIGKILL)
        self.evidence = f"died with {state}"


def _find_peer(pid: int, name: str) -> str | None:
    """Return the peer address of the IPv4 socket `name`, such as `socket:[123]`."""
    for fields in map(str.split, Path(f"/proc/{pid}/net/tcp").read_text().splitlines()[1:]):
        if name == f"socket:[{fields[9]}]":
            return socket.inet_ntoa(struct.pack("=I", int(fields[2][:8], 16)))
    return None


def _get_send_size(call: SystemCall) -> int:
    if call.name not in ("writev", "sendmsg"):
        return call.arguments[2]
    with open(f"/proc/{call.thread}/mem", "rb", buffering=0) as memory:
        _, address, iov_count = call.arguments
        if call.name == "sendmsg":
            address, iov_count = struct.unpack("=16x2Q", os.pread(memory.fileno(), 32, address))
        vectors = os.pread(memory.fileno(), 16 * iov_count, address)
    return sum(length for _, length in struct.iter_unpack("=2Q", vectors))
