"""The tracer process. A process can have only one tracer, so this one serves all faults.

Each input line has a request and the pids to trace. The response is the evidence of that request's observer, or "".
"""

from __future__ import annotations

import errno
import json
import os
import select
import signal
import sys
from fnmatch import fnmatchcase

from ..protocol.message import decode_message
from ..protocol.requests import FindFailedWrite, TearSave
from .torn_save import TornSave
from .tracer import SystemCall, SystemCallObserver, Tracer


class FailedWrite(SystemCallObserver):
    """Finds the first write that fails with ENOSPC or is short, except to `ignored_patterns`, such as logs."""

    def __init__(self, request: FindFailedWrite) -> None:
        self._devices = {os.stat(directory).st_dev for directory in request.directories}
        self._ignored_patterns = request.ignored_patterns

    def handle_exit(self, call: SystemCall, result: int) -> None:
        is_error = call.is_write and result == -errno.ENOSPC
        if not (is_error or (call.name in ("write", "pwrite") and 0 <= result < call.arguments[2])):
            return
        stat, path = os.stat(call.link), os.readlink(call.link)
        is_ignored = any(fnmatchcase(path, pattern) for pattern in self._ignored_patterns)
        if stat.st_dev in self._devices and not is_ignored and (is_error or not os.statvfs(call.link).f_bavail):
            outcome = "failed with ENOSPC" if is_error else "was cut short"
            self.evidence = f"a write to {path} {outcome} at {stat.st_size} bytes"


def main() -> None:
    tracer = Tracer()
    wakeup_reader, wakeup_writer = os.pipe2(os.O_NONBLOCK)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wakeup_writer, warn_on_full_buffer=False)
    while True:
        ready_fds = select.select([sys.stdin.fileno(), wakeup_reader], [], [])[0]
        if wakeup_reader in ready_fds:
            os.read(wakeup_reader, 1 << 16)
        tracer.resume_stopped_threads()
        if sys.stdin.fileno() in ready_fds:
            if not (line := sys.stdin.readline()):
                return
            encoded_request, pids = json.loads(line)
            request: FindFailedWrite | TearSave = decode_message(encoded_request)
            if request.name not in tracer.observers:
                observer = TornSave(request) if isinstance(request, TearSave) else FailedWrite(request)
                tracer.observers[request.name] = observer
            for pid in pids:
                tracer.attach(pid)
            print(json.dumps(tracer.observers[request.name].evidence), flush=True)
