"""The client side of `run --shell`: connects this terminal to a shell on the head, through the head's agent."""

import base64
import os
import select
import termios
import threading
import tty
from contextlib import ExitStack, suppress
from typing import BinaryIO

from windthrow.cluster.agent import Agent, NodeUnavailableError
from windthrow.cluster.cluster import EMPTY_WATCH, Cluster
from windthrow.engines.services import HEAD
from windthrow.node.protocol.events import ShellOutput
from windthrow.node.protocol.message import Event
from windthrow.node.protocol.requests import OpenShell, ResizeShell, ShellInput
from windthrow.runner.cancellation import Cancellation
from windthrow.runner.event_queue import run_in_thread

_STDIN = 0
_POLL_SECONDS = 0.1


def attach_shell(cluster: Cluster, output: BinaryIO, cancellation: Cancellation) -> None:
    """Block until the shell exits. Without a terminal, the shell reads its commands from standard input."""
    exit_event = threading.Event()

    def write_output(event: Event) -> None:
        if isinstance(event, ShellOutput) and event.data:
            with suppress(OSError):
                output.write(base64.b64decode(event.data))
                output.flush()
        elif isinstance(event, ShellOutput):
            exit_event.set()

    head, is_terminal = cluster.get_agent(HEAD), os.isatty(_STDIN)
    cluster.set_reporter(write_output)
    cluster.set_watch(EMPTY_WATCH)
    head.call(OpenShell((os.environ.get("TERM") or "xterm") if is_terminal else None))
    size = None
    with ExitStack() as cleanup, suppress(NodeUnavailableError):
        if is_terminal:  # raw mode forwards every key immediately, including Ctrl-C
            attributes = tty.setraw(_STDIN, termios.TCSADRAIN)
            cleanup.callback(termios.tcsetattr, _STDIN, termios.TCSADRAIN, attributes)
        input_future = run_in_thread(lambda: _forward_input(head, exit_event))
        while not (exit_event.is_set() or cancellation.reason):
            cluster.get_agent(HEAD)  # raises once the head is gone
            if is_terminal and (new_size := os.get_terminal_size(_STDIN)) != size:
                head.call(ResizeShell(new_size.columns, new_size.lines))
                size = new_size
            exit_event.wait(_POLL_SECONDS)
    exit_event.set()
    # Wait for the reader thread, so that it does not consume later input.
    with suppress(TimeoutError, NodeUnavailableError):
        input_future.result(2 * _POLL_SECONDS)


def _forward_input(head: Agent, exit_event: threading.Event) -> None:
    while not exit_event.is_set():
        if select.select([_STDIN], [], [], _POLL_SECONDS)[0]:
            data = os.read(_STDIN, 1 << 16)
            head.call(ShellInput(base64.b64encode(data).decode()), threading.TIMEOUT_MAX)
            if not data:
                return
