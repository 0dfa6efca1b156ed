"""Measures how judging scales with a job's fit count: `python benchmarks/judging.py`. It starts no cluster.

Each job is synthetic, with 1,000 or 10,000 fits of 10 rounds, as is its twin. Times are the CPU seconds to read and
judge both records.
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.record_builder import KILL, RecordBuilder
from windthrow.checker import judge_record
from windthrow.record.reader import Record

ROUNDS = 10


def add_independent_fit(builder, number, is_twin):
    builder.add_training(planned=ROUNDS, local=True, params=str(number), digest=f"{number} {is_twin}")


def add_stopped_fit(builder, number, is_twin):
    builder.add_training(planned=100, stop=ROUNDS, local=True, digest=f"{number} {is_twin}")


def add_continued_fit(builder, number, is_twin):
    builder.add_training(number * ROUNDS, ROUNDS, local=True, digest=f"{number} {is_twin}")


def add_restarted_fit(builder, number, is_twin):
    """Add a fit. Every second one fails halfway, and the next restarts it."""
    kwargs = {"world": 1, "params": str(number // 2)}
    if is_twin or number % 2:
        builder.add_training(0, ROUNDS, digest=f"{number} {is_twin}", **kwargs)
    else:
        builder.add_failed_attempt(ROUNDS // 2, planned=ROUNDS, fault=None, **kwargs)


def time_judging(add_fit, fit_count):
    with tempfile.TemporaryDirectory() as directory:
        run = RecordBuilder(Path(directory), [KILL]).inject_fault()
        for builder in (run.create_twin(), run):
            for number in range(fit_count):
                add_fit(builder, number, builder is not run)
            builder.exit_job()
        start_time = time.process_time()
        judge_record(Record(Path(directory)))
        return time.process_time() - start_time


if __name__ == "__main__":
    for add_fit in (add_independent_fit, add_stopped_fit, add_continued_fit, add_restarted_fit):
        small_seconds, large_seconds = time_judging(add_fit, 1000), time_judging(add_fit, 10_000)
        print(f"{add_fit.__name__}: {small_seconds:.2f}s and {large_seconds:.2f}s", end=", ")
        print(f"which is {large_seconds / small_seconds:.1f} times", flush=True)
