"""Measures the resource usage of the job's processes since the last sample."""

from __future__ import annotations

import glob
import os
import time
from contextlib import suppress
from typing import Mapping

import psutil

from ..protocol.events import ProcessUsage
from ..protocol.requests import Usage
from . import probes, processes, sleeps

_JIFFY = 1 / os.sysconf("SC_CLK_TCK")
_MIN_CPU_SECONDS, _MIN_IO_BYTES = 0.05, 50_000
"""A process with less usage is omitted from the record."""
_SPIN_KERNEL_RATIO = 0.15
_MAX_IDLE_LOAD = 0.3
_previous_totals: dict[str, Mapping[str, float]] = {}


def measure_usage() -> Usage:
    job = {str(process.pid): process for process in processes.list_job_processes()}
    cpu_totals, io_totals, user_totals, kernel_totals = {}, {}, {}, {}
    threads_by_pid: dict[str, list[str]] = {}
    for pid, process in job.items():
        with suppress(psutil.Error):
            times, counters = process.cpu_times(), process.io_counters()
            cpu_totals[pid] = sum(times[:4])
            io_totals[pid] = counters.read_chars + counters.write_chars + counters.read_bytes
        for thread, text in processes.read_thread_files(process.pid, "stat"):
            user_ticks, kernel_ticks = text.rpartition(b")")[2].split()[11:13]
            user_totals[thread], kernel_totals[thread] = int(user_ticks) * _JIFFY, int(kernel_ticks) * _JIFFY
            threads_by_pid.setdefault(pid, []).append(thread)
    cpu, io = _update_totals("cpu", cpu_totals), _update_totals("io", io_totals)
    user, kernel = _update_totals("user", user_totals), _update_totals("kernel", kernel_totals)
    work = []
    spinning_ids: set[str] = set()
    for pid in (pid for pid in cpu if cpu[pid] >= _MIN_CPU_SECONDS or io[pid] >= _MIN_IO_BYTES):
        cpu_by_thread = {thread: user[thread] + kernel[thread] for thread in threads_by_pid.get(pid, ())}
        # A busy loop on a closed socket has high kernel time, because each read returns at once.
        suspects = [thread for thread, total in cpu_by_thread.items() if kernel[thread] > _SPIN_KERNEL_RATIO * total]
        with suppress(psutil.Error):
            thread_ids = suspects if suspects and _has_closed_socket(job[pid]) else []
            useful_seconds = max(cpu[pid] - sum(cpu_by_thread[thread] for thread in thread_ids), 0)
            spinning_ids.update(thread_ids)
            ancestry = [member.pid for member in (job[pid], *job[pid].parents()) if str(member.pid) in job]
            work.append(ProcessUsage(ancestry, round(useful_seconds, 3), int(io[pid])))
    waits = {thread: wait for thread, (_, wait) in _read_schedstats().items()}
    # A spinning thread is always runnable, and more CPU time would not help it.
    delays = {thread: wait for thread, wait in _update_totals("waits", waits).items() if thread not in spinning_ids}
    interfaces = psutil.net_io_counters(pernic=True, nowrap=False)
    network_totals = {name: nic.bytes_sent + nic.bytes_recv for name, nic in interfaces.items() if name != "lo"}
    return Usage(
        cpu=_get_max(cpu),
        io=int(_get_max(io)),
        starved=_get_max(delays),
        network=int(_get_max(_update_totals("network", network_totals))),
        proxied_bytes=int(_get_max(_update_totals("proxied", _read_proxy_totals()))),
        work=work,
        sleeps=sleeps.list_sleeps(list(job.values())),
    )


def is_idle(seconds: float) -> bool:
    """Sample for `seconds`. Run-queue wait counts as work, so that an overloaded host does not appear idle."""
    baseline = _read_schedstats()
    time.sleep(seconds)
    demands = (sum(times) - sum(baseline.get(thread, ())) for thread, times in _read_schedstats().items())
    is_cpu_idle = max(demands, default=seconds) < seconds * _MAX_IDLE_LOAD
    return is_cpu_idle and not probes.has_rank_thread() and not sleeps.list_sleeps(processes.list_job_processes())


def _read_schedstats() -> dict[str, tuple[float, float]]:
    return dict(item for process in processes.list_all() for item in processes.read_schedstat(process.pid).items())


def _has_closed_socket(process: psutil.Process) -> bool:
    """Return whether a peer has closed a socket of `process`. The kernel does not list one that was also reset."""
    fds = set()
    for path in glob.glob(f"/proc/{process.pid}/fd/*"):
        with suppress(OSError):
            if os.readlink(path).startswith("socket:"):
                fds.add(int(os.path.basename(path)))
    return bool(fds - {conn.fd for conn in process.net_connections("all") if conn.status != psutil.CONN_CLOSE_WAIT})


def _read_proxy_totals() -> dict[str, float]:
    """Return the bytes that Toxiproxy has forwarded."""
    totals: dict[str, float] = {}
    for pid in processes.protected_pids - {1}:
        with suppress(psutil.Error):
            totals[str(pid)] = psutil.Process(pid).io_counters().write_chars
    return totals


def _update_totals(name: str, totals: Mapping[str, float]) -> dict[str, float]:
    """Store `totals` under `name`, and return their increases since the previous call."""
    previous_totals, _previous_totals[name] = _previous_totals.get(name, {}), totals
    return {key: total - previous_totals.get(key, 0) for key, total in totals.items()}


def _get_max(deltas: Mapping[str, float]) -> float:
    return round(max(deltas.values(), default=0), 4)
