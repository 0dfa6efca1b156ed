"""Imports the engine once per node, and forks the engine's Python processes from that state.

Arguments: a socket name and the engine's start command, which replaces this process while a child serves requests.
`probe/fork_client.py` is the client.

A process that runs the job's code must not be forked. It would inherit this process's hash seed, which cannot be
changed in a running interpreter, and modules that were imported before the job could set their environment variables.
"""

from __future__ import annotations

import array
import builtins
import gc
import importlib
import marshal
import os
import re
import resource
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

_PRELOADED_MODULES = ("ray", "argparse", "asyncio", "click", "logging.handlers", "multiprocessing", "requests")
_IGNORED_PREFIXES = (
    # Ray sets these for its own processes. Of those, only a worker reads them at import.
    *("RAY_JOB_ID=", "RAY_RAYLET_PID=", "RAY_NODE_ID=", "RAY_CLIENT_MODE=0", "RAY_LD_PRELOAD"),
    "RAY_enable_worker_fork_server=",
    *("WINDTHROW_", "SPT_", "GRPC_", "NCCL_", "CUDA_", "TUNE_", "PYTHONBREAKPOINT="),
)
_SHELL_PREFIXES = ("_=", "PWD=", "OLDPWD=", "SHLVL=")
_RAY_ALLOCATOR_PATTERN = r"LD_PRELOAD=[^: ]*/ray/core/libjemalloc\.so"
_MAX_REQUEST_BYTES = 1 << 20


def _filter_environment(environment: dict[str, str]) -> set[str]:
    """Return the NAME=VALUE entries of `environment` that a library may have read at import."""
    assignments = (f"{name}={value}" for name, value in environment.items())
    candidates = (entry for entry in assignments if not entry.startswith(_IGNORED_PREFIXES + _SHELL_PREFIXES))
    return {entry for entry in candidates if not re.fullmatch(_RAY_ALLOCATOR_PATTERN, entry)}


class _Server:
    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._environment = dict(os.environ)
        self._clients: dict[int, socket.socket] = {}
        """Keyed by the pid of the process that was forked for the client."""
        self._wakeup_reader, self._wakeup_writer = socket.socketpair()
        self._wakeup_writer.setblocking(False)
        signal.set_wakeup_fd(self._wakeup_writer.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> dict[str, Any]:
        """Serve requests. Return only in a forked child, with its client's request."""
        while True:
            readable_sockets = select.select([self._listener, self._wakeup_reader, *self._clients.values()], [], [])[0]
            # A client sends nothing after its request, so a readable socket means that the client was killed.
            for pid in [pid for pid, client in self._clients.items() if client in readable_sockets]:
                os.kill(pid, signal.SIGKILL)
                self._clients.pop(pid).close()
            if self._wakeup_reader in readable_sockets:
                self._wakeup_reader.recv(4096)
                self._report_exits()
            if self._listener in readable_sockets and (request := self._fork_child(self._listener.accept()[0])):
                return request

    def _report_exits(self) -> None:
        with suppress(ChildProcessError):
            while (wait_result := os.waitpid(-1, os.WNOHANG))[0]:
                if client := self._clients.pop(wait_result[0], None):
                    with client, suppress(OSError):
                        client.send(marshal.dumps(wait_result[1]))

    def _fork_child(self, client: socket.socket) -> dict[str, Any] | None:
        data, ancdata, _, _ = client.recvmsg(_MAX_REQUEST_BYTES, socket.CMSG_SPACE(3 * array.array("i").itemsize))
        streams = array.array("i", ancdata[0][2] if ancdata else b"")
        request: dict[str, Any] = marshal.loads(data) if data else {}
        if request and self._is_compatible(request):
            gc.freeze()
            if not (pid := os.fork()):
                signal.set_wakeup_fd(-1)
                for sock in (client, self._listener, self._wakeup_reader, self._wakeup_writer, *self._clients.values()):
                    sock.close()
                return {**request, "streams": streams, "server_environment": self._environment}
            self._clients[pid] = client
            with suppress(OSError):
                client.send(marshal.dumps(pid))
        else:
            client.close()
        for stream in streams:
            os.close(stream)
        return None

    def _is_compatible(self, request: dict[str, Any]) -> bool:
        is_same_python = (request["python"], request["flags"]) == (sys.executable, tuple(sys.flags))
        return is_same_python and _filter_environment(request["environment"]) == _filter_environment(self._environment)


def _apply_client_state(request: dict[str, Any]) -> None:
    for descriptor, stream in enumerate(request["streams"]):
        os.dup2(stream, descriptor)
        os.close(stream)
    # Change only the variables that differ: to set its title, Ray needs the first one at its original address.
    for name in request["server_environment"].keys() - request["environment"].keys():
        os.environ.pop(name, None)
    os.environ.update(request["environment"].items() - request["server_environment"].items())
    os.chdir(request["cwd"])
    resource.setrlimit(resource.RLIMIT_NOFILE, request["open_files"])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for signum in request["ignored_signals"]:
        signal.signal(signum, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, request["blocked_signals"])
    if request["is_group_leader"]:
        os.setpgid(0, 0)
    gc.enable()


def _run_as_main(argv: list[str]) -> None:
    sys.argv[:], script = argv, argv[0]
    sys.path.insert(0, os.path.dirname(script))
    loader, main = SourceFileLoader("__main__", script), ModuleType("__main__")
    vars(main).update(__file__=script, __loader__=loader, __builtins__=builtins)
    sys.modules["__main__"] = main
    exec(compile(loader.get_data(script), script, "exec", dont_inherit=True), vars(main))


def main(socket_name: str, start_command: list[str]) -> None:
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(f"\0{socket_name}")
    listener.listen(256)
    if os.fork():
        for signum in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(signum, signal.SIG_DFL)
        os.execvp(start_command[0], start_command)
    del sys.path[0]
    gc.disable()
    server = _Server(listener)
    for module in _PRELOADED_MODULES:
        # The stack may lack a module. If the engine needs it, the forked process raises the error.
        with suppress(Exception):
            importlib.import_module(module)
    request = server.serve()
    _apply_client_state(request)
    _run_as_main(request["argv"])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
