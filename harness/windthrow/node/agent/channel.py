"""The agent's end of its stream to the harness: one message per line. Also starts the agent's threads."""

from __future__ import annotations

import os
import socket
import sys
import threading
import time
from typing import Any, Callable

from ..protocol.message import Event, Message, encode_message
from ..protocol.reports import Error

poll_multiplier = 1.0
"""Scales the agent's polling intervals. See `Configure.poll_multiplier`."""
_lock = threading.Lock()


def send_message(message: Message) -> None:
    line = encode_message(message).encode()
    with _lock:
        try:
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
        except OSError:
            os._exit(0)


def emit_event(event: Event) -> None:
    """Send `event` with the current time."""
    send_message(event.set_time(time.monotonic()))


def start_thread(target: Callable[..., object], *args: Any) -> threading.Thread:
    """Run `target` in a thread. An exception makes the run an error, because the agent's reports become unreliable."""

    def run_target() -> None:
        try:
            target(*args)
        except Exception as error:
            emit_event(Error(f"the agent failed in {target.__name__}: {type(error).__name__}: {error}"))

    thread = threading.Thread(target=run_target, daemon=True)
    thread.start()
    return thread


def start_server(address: str, handler: Callable[[socket.socket], None]) -> None:
    """Listen on the Unix socket `address`, and call `handler` in a new thread for each connection."""
    server = socket.socket(socket.AF_UNIX)
    server.bind(address)
    server.listen(256)

    def accept_connections() -> None:
        while True:
            start_thread(handler, server.accept()[0])

    start_thread(accept_connections)
