"""Runs this process's script in the node's fork server, and acts as a proxy for the forked process until it exits.

The parent can signal this process and wait for it as usual. For fast startup, only built-in modules are imported.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import resource
import sys

from ..layout import FORK_SOCKET


def run_in_server() -> None:
    """Return only if there is no server, or if its interpreter or environment differs from this process's."""
    server = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    streams = b"".join(fd.to_bytes(4, sys.byteorder) for fd in range(3))
    try:
        server.connect(f"\0{FORK_SOCKET}")
        server.sendmsg([marshal.dumps(_build_request())], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
        response = server.recv(64)
    except OSError:
        response = b""
    if not response:
        return server.close()
    pid, status = marshal.loads(response), _signal.SIGKILL
    try:
        for signum in (_signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP, _signal.SIGQUIT):
            _signal.signal(signum, lambda signum, _: os.kill(pid, signum))
        status = marshal.loads(server.recv(64))
    finally:
        # Exit on any error too: the script must not run twice.
        os._exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status))


def _build_request() -> dict[str, object]:
    return {
        "python": sys.executable,
        "flags": tuple(sys.flags),
        "argv": sys.argv,
        "environment": dict(os.environ),
        "cwd": os.getcwd(),
        "open_files": resource.getrlimit(resource.RLIMIT_NOFILE),
        "ignored_signals": [sig for sig in _signal.valid_signals() if _signal.getsignal(sig) == _signal.SIG_IGN],
        "blocked_signals": _signal.pthread_sigmask(_signal.SIG_BLOCK, []),
        "is_group_leader": os.getpgrp() == os.getpid(),
    }
