"""This node's Toxiproxy server: its process, its API and its sockets."""

from __future__ import annotations

import ctypes
import os
import socket
import struct
import subprocess
import time
from contextlib import suppress
from typing import Iterator

from .. import layout
from ..protocol.reports import Error
from . import channel, logs, processes

_TIMEOUT = 30
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438
_ESTABLISHED = 1


class ToxiproxyServer:
    def __init__(self) -> None:
        from toxiproxy import Toxiproxy
        from toxiproxy.api import APIConsumer

        self._api = APIConsumer
        self._process = subprocess.Popen(
            [f"{layout.TOOLBOX}/bin/toxiproxy-server", "-host", "127.0.0.1"],
            env={"LOG_LEVEL": "error"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )
        assert self._process.stdout
        processes.protected_pids.add(self._process.pid)
        logs.follow_pipe("toxiproxy", self._process.stdout)
        channel.start_thread(lambda: channel.emit_event(Error(f"Toxiproxy died (status {self._process.wait()})")))
        deadline = time.monotonic() + _TIMEOUT
        while not Toxiproxy().running():
            if time.monotonic() > deadline or self._process.returncode is not None:
                raise RuntimeError("Toxiproxy did not start")
            time.sleep(0.01)

    def check_running(self) -> None:
        if processes.read_state(self._process.pid) != "running":
            channel.emit_event(Error("Toxiproxy died or was stopped"))

    # The client's Proxy class neither times out nor raises on a server error, so calls go through its APIConsumer.
    def post(self, path: str, body: object) -> None:
        self._api.post(path, json=body, timeout=_TIMEOUT).raise_for_status()

    def delete(self, path: str) -> None:
        self._api.delete(path, timeout=_TIMEOUT).raise_for_status()

    def iterate_connections(self) -> Iterator[tuple[socket.socket, int, int, int]]:
        """Yield a temporary duplicate of each established socket, its local and remote port, and bytes received."""
        libc = ctypes.CDLL(None, use_errno=True)
        pidfd = libc.syscall(_PIDFD_OPEN, self._process.pid, 0)
        if pidfd < 0:
            raise OSError(ctypes.get_errno(), "pidfd_open failed; Linux 5.6 or later is needed")
        try:
            for name in os.listdir(f"/proc/{self._process.pid}/fd"):
                fd = libc.syscall(_PIDFD_GETFD, pidfd, int(name), 0)
                if fd < 0 and ctypes.get_errno() == 1:
                    raise PermissionError("pidfd_getfd was refused; the node needs CAP_SYS_PTRACE")
                if fd < 0:
                    continue
                try:
                    sock = socket.socket(fileno=fd)
                except OSError:
                    os.close(fd)
                    continue
                with sock, suppress(OSError):
                    info = sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136)
                    if info[0] == _ESTABLISHED:
                        yield sock, sock.getsockname()[1], sock.getpeername()[1], struct.unpack_from("=Q", info, 128)[0]
        finally:
            os.close(pidfd)
