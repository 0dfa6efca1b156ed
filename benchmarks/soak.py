"""`make soak`: compares many runs of catalogue cells with the baseline, also under load, then kills harnesses.

It exits with 1 if a verdict or cause differs from the baseline, or if a process or a scratch directory leaks.
"""

import argparse
import ctypes
import itertools
import json
import os
import random
import subprocess
import sys
import time
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
from measuring import WINDTHROW, run_busy_loops

from windthrow.checker import judge_record
from windthrow.common import cache
from windthrow.record.reader import Record
from windthrow.runner.capacity import Capacity
from windthrow.scenario import catalogue, cells

PR_SET_CHILD_SUBREAPER = 36
SPARK_CASES = ("reset", "drain", "mid_save")
"""A run on Spark takes as long as eight on Dask."""


def is_soaked(cell):
    """Select the `quick` cells, and every fault of the survival table on Dask."""
    trainer = cell.spec.workload.trainer if "survival" in cell.spec.tags else None
    return (
        "quick" in cell.spec.tags
        or trainer == "xgboost_dask"
        or (trainer == "xgboost_spark" and cell.case in SPARK_CASES)
    )


def sample_cells(run_count, rng):
    """Return `run_count` cell names: each cell once, then repeats of the faster half."""
    candidates = [
        cell for file in catalogue.list_scenarios().values() for cell in cells.load_cells(file) if is_soaked(cell)
    ]
    baseline = tomllib.loads((candidates[0].directory / "baseline.toml").read_text())["cells"]
    names = sorted((cell.id for cell in candidates), key=lambda name: baseline[name]["seconds"])
    sample = itertools.islice(itertools.chain(names, itertools.cycle(names[: len(names) // 2])), run_count)
    return rng.sample([*sample], run_count)


def run_matrices(names, results, loop_count):
    """Yield each mismatch with the baseline. A matrix runs a cell once, so repeats need further matrices."""
    remaining_counts = Counter(names)
    with run_busy_loops(loop_count):
        while candidates := list(remaining_counts):
            remaining_counts -= Counter(candidates)
            options = ["--backend=local", "--reruns=0", "--json", f"--results={results}"]
            command = [*WINDTHROW, "matrix", *options, *(f"--cell={name}" for name in candidates)]
            runs = list(map(json.loads, subprocess.run(command, stdout=subprocess.PIPE).stdout.splitlines()))
            yield from (
                f"{run['dir']}: {run['verdict']}: {run['reason']}" for run in runs if run["change"] != "unchanged"
            )
            yield from (f"{name}: no result" for name in set(candidates) - {run["cell"] for run in runs})


def kill_harness(delay_seconds, results):
    """Kill a harness after `delay_seconds`, and return its record's verdict, which must be `error` or correct."""
    command = [*WINDTHROW, "run", "connection_reset", "--case=restart", "--backend=local", f"--results={results}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as harness:
        with suppress(subprocess.TimeoutExpired):
            harness.wait(delay_seconds)
        harness.kill()
    return [judge_record(Record(file.parent)).verdict for file in results.glob("*/run.json")] or ["not begun"]


def find_leaks(scratch_before):
    """Yield each leaked process and directory. This process is a subreaper, so orphans are its descendants."""
    survivors = psutil.wait_procs(psutil.Process().children(recursive=True), timeout=30)[1]
    yield from (
        f"process {process.pid} ({process.name()}) is left"
        for process in survivors
        if process.status() != psutil.STATUS_ZOMBIE
    )
    yield from (f"{directory} is left" for directory in set(cache.get_root().glob("scratch/*")) - scratch_before)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=150)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--results", type=Path, default=Path("soak-results", time.strftime("%Y%m%d-%H%M%S")))
    args = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    scratch_before, rng = set(cache.get_root().glob("scratch/*")), random.Random(args.seed)
    names, idle_count = sample_cells(args.runs, rng), args.runs * 2 // 3

    misses = []
    for batch, loop_count in ((names[:idle_count], 0), (names[idle_count:], len(os.sched_getaffinity(0)))):
        problems = [*run_matrices(batch, args.results, loop_count), *find_leaks(scratch_before)]
        print(
            f"{len(batch)} runs beside {loop_count} busy loops: {len(problems)} missed",
            *problems,
            sep="\n  ",
            flush=True,
        )
        misses += problems
    delays = [rng.uniform(0, 25) for _ in range(args.kills)]
    with ThreadPoolExecutor(Capacity("local").get_parallelism()) as pool:
        directories = (args.results / f"killed-at-{delay_seconds:.2f}" for delay_seconds in delays)
        records = Counter(map(str, itertools.chain(*pool.map(kill_harness, delays, directories))))
    problems = [
        *(f"a record is {verdict}" for verdict in records.keys() - {"error", "recovered", "not begun"}),
        *find_leaks(scratch_before),
    ]
    print(
        f"{args.kills} killed harnesses, whose records are {dict(records)}: {len(problems)} missed",
        *problems,
        sep="\n  ",
    )
    sys.exit(bool(misses or problems))


if __name__ == "__main__":
    main()
