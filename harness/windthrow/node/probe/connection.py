"""A probe's connection to its node's agent."""

from __future__ import annotations

import os
import socket
import time
import weakref
from contextlib import closing

from ..protocol.message import decode_message, encode_message
from ..protocol.reports import PROBE_SOCKET, Error, Gates, Report

_open_connections: weakref.WeakSet[AgentConnection] = weakref.WeakSet()


class AgentConnection:
    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        self._socket.connect(PROBE_SOCKET)
        self._reader = self._socket.makefile("rb", buffering=0)
        self._is_closed = False
        gates: Gates = decode_message(self._reader.readline().decode())
        self.gated_rounds, self.gated_kinds = set(gates.rounds), gates.kinds
        _open_connections.add(self)

    def send(self, report: Report | Error) -> None:
        """Send `report`. If it `is_blocking`, wait without the GIL until it is forwarded and any gate is open."""
        if self._is_closed:
            return
        self._socket.sendall(encode_message(report.set_time(report.t or time.monotonic())).encode())
        if report.is_blocking:
            self._reader.readline()

    def close(self) -> None:
        self._is_closed = True
        self._reader.close()
        self._socket.close()


def send_report(report: Report | Error) -> None:
    with closing(AgentConnection()) as connection:
        connection.send(report)


def _close_connections() -> None:
    """Close inherited connections in a forked child, or the agent would not detect the parent's death."""
    for connection in list(_open_connections):
        connection.close()


os.register_at_fork(after_in_child=_close_connections)
