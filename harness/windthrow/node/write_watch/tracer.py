"""Traces processes with ptrace, and reports each write to observers. The kernel detaches them when it exits."""

from __future__ import annotations

import ctypes
import errno
import os
import signal
import struct
from contextlib import suppress
from typing import NamedTuple

_PEEK_REGISTER, _POKE_REGISTER, _SYSCALL = 3, 6, 24
_SEIZE, _INTERRUPT, _LISTEN, _GET_SYSCALL_INFO = 0x4206, 0x4207, 0x4208, 0x420E
_SEIZE_OPTIONS = 0x1F  # PTRACE_O_TRACESYSGOOD, and follow forks, clones and execs
_SYSCALL_STOP, _STOP_EVENT, _WAIT_ALL = signal.SIGTRAP | 0x80, 128, 0x40000000
_ENTRY, _EXIT = 1, 2
_RESULT_REGISTER, _CALL_REGISTER, _ERESTARTNOHAND = 80, 120, -514

_MACHINE = os.uname().machine
# By name: the number on x86-64, the number on ARM, and the index of the file descriptor argument.
_CALLS = {
    "write": (1, 64, 0),
    "pwrite": (18, 68, 0),
    "writev": (20, 66, 0),
    "pwritev": (296, 70, 0),
    "pwritev2": (328, 287, 0),
    "sendfile": (40, 71, 0),
    "fallocate": (285, 47, 0),
    "splice": (275, 76, 2),
    "copy_file_range": (326, 285, 2),
    "sendto": (44, 206, 0),
    "sendmsg": (46, 211, 0),
    "close": (3, 57, 0),
    "fsync": (74, 82, 0),
    "fdatasync": (75, 83, 0),
    "rename": (82, -2, 0),
    "renameat": (264, 38, 0),
    "renameat2": (316, 276, 0),
}
_CALL_TABLE = {x86 if _MACHINE == "x86_64" else arm: (name, index) for name, (x86, arm, index) in _CALLS.items()}

_ptrace = ctypes.CDLL(None).ptrace
_ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
_ptrace.restype = ctypes.c_long


class SystemCall(NamedTuple):
    thread: int
    name: str
    link: str
    """The /proc link of its file descriptor."""
    arguments: list[int]

    @property
    def is_write(self) -> bool:
        return not self.name.startswith(("close", "fsync", "fdatasync", "rename"))


class SystemCallObserver:
    """The thread is stopped while an observer handles its call. An OSError means that the file or thread is gone."""

    evidence = ""
    """A description of the awaited event, once it has occurred."""

    def handle_entry(self, call: SystemCall) -> None: ...

    def handle_exit(self, call: SystemCall, result: int) -> None: ...


class Tracer:
    def __init__(self) -> None:
        self.observers: dict[str, SystemCallObserver] = {}
        self._interrupted_threads: set[int] = set()
        self._calls: dict[int, SystemCall] = {}
        self._call_info = ctypes.create_string_buffer(88)

    def attach(self, pid: int) -> None:
        """Trace the threads of `pid`, and their future threads. The kernel refuses those already traced or exited."""
        seen_threads: set[int] = set()
        with suppress(FileNotFoundError, ProcessLookupError):
            while threads := {*map(int, os.listdir(f"/proc/{pid}/task"))} - seen_threads:
                seen_threads |= threads
                for thread in threads:
                    if _ptrace(_SEIZE, thread, 0, _SEIZE_OPTIONS) == 0:
                        _ptrace(_INTERRUPT, thread, 0, 0)
                        self._interrupted_threads.add(thread)

    def resume_stopped_threads(self) -> None:
        """Collect all stopped threads before resuming any, so that a busy thread cannot starve the others."""
        stop_events = []
        with suppress(ChildProcessError):
            while (stop_event := os.waitpid(-1, os.WNOHANG | _WAIT_ALL))[0]:
                stop_events.append(stop_event)
        for thread, status in stop_events:
            if os.WIFSTOPPED(status):
                self._resume_thread(thread, os.WSTOPSIG(status), status >> 16)

    def _resume_thread(self, thread: int, signum: int, event: int) -> None:
        if event == _STOP_EVENT and signum != signal.SIGTRAP:
            _ptrace(_LISTEN, thread, 0, 0)  # group-stop: it was paused, and must stay paused
            return
        if signum == _SYSCALL_STOP:
            self._dispatch_call(thread)
        elif thread in self._interrupted_threads or signum == signal.SIGCHLD:
            self._interrupted_threads.discard(thread)
            _undo_interruption(thread)
        _ptrace(_SYSCALL, thread, 0, 0 if event or signum == _SYSCALL_STOP else signum)

    def _dispatch_call(self, thread: int) -> None:
        if _ptrace(_GET_SYSCALL_INFO, thread, len(self._call_info), self._call_info) <= 0:
            return
        operation, number, *arguments = struct.unpack_from("=B23xq3Q", self._call_info)
        call = self._calls.pop(thread, None)
        if operation == _ENTRY and number in _CALL_TABLE:
            name, index = _CALL_TABLE[number]
            call = self._calls[thread] = SystemCall(thread, name, f"/proc/{thread}/fd/{arguments[index]}", arguments)
        elif operation != _EXIT or not call:
            return
        for observer in (observer for observer in self.observers.values() if not observer.evidence):
            with suppress(OSError):
                observer.handle_entry(call) if operation == _ENTRY else observer.handle_exit(call, number)


def _undo_interruption(thread: int) -> None:
    """Restart a receive that attaching interrupted, since LightGBM treats EINTR as fatal. Not implemented on ARM."""
    if _MACHINE == "x86_64":
        is_in_call = _ptrace(_PEEK_REGISTER, thread, _CALL_REGISTER, 0) >= 0
        if is_in_call and _ptrace(_PEEK_REGISTER, thread, _RESULT_REGISTER, 0) == -errno.EINTR:
            _ptrace(_POKE_REGISTER, thread, _RESULT_REGISTER, _ERESTARTNOHAND)
