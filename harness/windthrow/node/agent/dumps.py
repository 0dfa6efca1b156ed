"""Collects the Python stack traces of a stalled job, and classifies each process as spinning or waiting."""

from __future__ import annotations

import json
import subprocess
import time
from contextlib import suppress

import psutil

from .. import layout
from ..protocol.events import Dump, ThreadStack
from ..secrecy import truncate_at_word
from . import logs, processes

_SAMPLE_SECONDS = 1.0
_MAX_TITLE_LENGTH = 200


def take_dumps() -> list[Dump]:
    job = processes.list_job_processes()
    start_times = {process.pid: processes.read_schedstat(process.pid) for process in job}
    time.sleep(_SAMPLE_SECONDS)
    end_times = {process.pid: processes.read_schedstat(process.pid) for process in job}
    dumps = []
    for process in job:
        # Run-queue wait counts too: on an overloaded host, a spinning thread gets little CPU time.
        start, end = start_times[process.pid], end_times[process.pid]
        max_demand = max((sum(end[thread]) - sum(start[thread]) for thread in end if thread in start), default=0)
        with suppress(psutil.Error):
            is_stopped = process.status() == psutil.STATUS_STOPPED
            state = "stopped" if is_stopped else "spinning" if max_demand > _SAMPLE_SECONDS * 0.6 else "waiting"
            dumps.append(Dump(process.pid, truncate_title(processes.get_title(process)), state, []))
    for process_dump in dumps:
        process_dump.threads, process_dump.problem = _read_stacks(process_dump.pid)
    return dumps


def truncate_title(title: str) -> str:
    return truncate_at_word(logs.scrub_title(title), _MAX_TITLE_LENGTH)


def _read_stacks(pid: int) -> tuple[list[ThreadStack], str]:
    """Return the stack traces of process `pid`, and py-spy's error if there are none."""
    command = [f"{layout.TOOLBOX}/bin/py-spy", "dump", "--json", "--nonblocking", "--pid", str(pid)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=60)
    if result.returncode:
        return [], result.stderr.strip().partition("\n")[0]
    stacks = []
    for thread in json.loads(result.stdout):
        # Omit the class name, which only newer Pythons report: a hang's cause must not depend on the Python version.
        frames = [
            f"{frame['name'].rpartition('.')[2]} ({frame['short_filename'] or frame['filename']}:{frame['line']})"
            for frame in thread["frames"]
            if "windthrow_probe" not in frame["filename"]
        ]
        name = thread["thread_name"] and logs.scrub_text(thread["thread_name"])
        stacks.append(ThreadStack(thread["thread_id"], name, frames))
    return stacks, ""
