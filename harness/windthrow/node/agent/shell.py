"""The shell of `run --shell`. It has the job's working directory and environment, and uses the agent's stream."""

from __future__ import annotations

import base64
import fcntl
import os
import select
import shutil
import socket
import struct
import subprocess
import termios
from contextlib import suppress

from ..protocol.events import ShellOutput
from . import channel, processes

_CTRL_D = b"\x04"
_agent_fd = -1
"""The agent's end of the shell's pseudoterminal or, without one, of a socket pair for its input and output."""


def start_shell(terminal: str | None) -> None:
    global _agent_fd
    if terminal:
        _agent_fd, shell_fd = os.openpty()
    else:
        _agent_fd, shell_fd = (sock.detach() for sock in socket.socketpair())
    shell = [shutil.which("bash") or "sh"]
    # `setsid --ctty` sets the controlling terminal, so that Ctrl-C reaches the shell's foreground command.
    process = subprocess.Popen(
        ["setsid", "--ctty", *shell] if terminal else shell,
        env={**processes.environment, "TERM": terminal or "dumb"},
        stdin=shell_fd,
        stdout=shell_fd,
        stderr=shell_fd,
    )
    os.close(shell_fd)
    channel.start_thread(_forward_output, process)


def resize_terminal(columns: int, rows: int) -> None:
    fcntl.ioctl(_agent_fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


def write_input(data: bytes) -> None:
    """Write `data` to the shell, or EOF if it is empty. Input after the shell has exited is discarded."""
    with suppress(OSError):
        if not data and not os.isatty(_agent_fd):
            with socket.socket(fileno=os.dup(_agent_fd)) as sock:
                sock.shutdown(socket.SHUT_WR)
            return
        data = data or _CTRL_D
        while data:
            data = data[os.write(_agent_fd, data) :]


def _forward_output(process: subprocess.Popen[bytes]) -> None:
    """Forward output until `process` exits, even if a background command keeps the output open."""
    with suppress(OSError):
        while True:
            has_exited = process.poll() is not None
            if select.select([_agent_fd], [], [], 0 if has_exited else 0.1)[0]:
                if not (data := os.read(_agent_fd, 1 << 16)):
                    break
                channel.emit_event(ShellOutput(base64.b64encode(data).decode()))
            elif has_exited:
                break
    channel.emit_event(ShellOutput(""))
