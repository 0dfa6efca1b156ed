"""Shared benchmark helpers: run a command, and time several functions in alternation."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

DIRECTORY = Path(__file__).resolve().parent
WINDTHROW = [sys.executable, "-m", "windthrow"]


class Cost(NamedTuple):
    seconds: float
    cpu: float
    """CPU seconds of the whole machine, which must therefore be idle."""

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu:.1f} CPU-s"


def run_command(command, monitor=lambda process: process.wait(), statuses=(0,), **kwargs):
    """Run `command` and return its output. Exit if its status is not in `statuses`."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryDirectory() as cwd:
        with psutil.Popen(command, stdout=output, stderr=output, **{"cwd": cwd, **kwargs}) as process:
            monitor(process)
        output.seek(0)
        if process.returncode not in statuses:
            sys.exit(f"{output.read()[-3000:]}\n{command} exited with {process.returncode}")
        return output.read()


def _get_busy_seconds():
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq


def measure_cost(function):
    start_time, busy_seconds = time.monotonic(), _get_busy_seconds()
    function()
    return Cost(time.monotonic() - start_time, _get_busy_seconds() - busy_seconds)


def measure_medians(repeat_count, **functions):
    """Run `functions` in alternation `repeat_count` times, and return the median cost of each."""
    rounds = [[measure_cost(function) for function in functions.values()] for _ in range(repeat_count)]
    medians = []
    for name, costs in zip(functions, zip(*rounds, strict=True), strict=True):
        medians.append(Cost(*map(statistics.median, zip(*costs, strict=True))))
        print(f"  {name}: {medians[-1]}; of {', '.join(f'{cost.seconds:.2f}' for cost in costs)}", flush=True)
    return medians


@contextmanager
def run_busy_loops(count=None):
    """Run `count` busy loops, by default one for each CPU."""
    with ExitStack() as stack:
        for _ in range(len(os.sched_getaffinity(0)) if count is None else count):
            loop = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(loop.kill)
        yield
