"""`make bench`: compares windthrow with the same work without it. Pass any of `run`, `rate`, `hang` and `scale`.

Compared commands alternate, with warm caches. It needs an idle machine, the `local` backend, and iproute2.
"""

import json
import os
import re
import shlex
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from measuring import DIRECTORY, WINDTHROW, measure_medians, run_busy_loops, run_command

from windthrow import stacks
from windthrow.cluster.cluster import HOST_VARIABLES, SETTINGS
from windthrow.engines import ENGINES
from windthrow.engines.services import NodeInfo
from windthrow.node import layout
from windthrow.node.protocol.events import Released, Stall
from windthrow.record.reader import Record
from windthrow.runner.batch import Batch, Observer
from windthrow.runner.setup import prepare_cell
from windthrow.scenario import cells

SAMPLE_COUNT, REPEATS, PARALLELISM = 3, 8, 2
KILL_SCENARIO = DIRECTORY / "kill.yaml"
UPSTREAM_TEST = "xgboost_ray.tests.test_fault_tolerance.XGBoostRayFaultToleranceTest.testTrainingContinuationKilled"
ROLE_PATTERN = re.compile(r"(?<= -m )windthrow\b|(?<=toolbox/)agent|toxiproxy")
RAY = ENGINES["ray"]
LOCK = prepare_cell(cells.load_cells(KILL_SCENARIO)[0], "local", print).lock
STACK = stacks.build_environment(LOCK, print)


def cache_twins(scenario, exact=False):
    with tempfile.TemporaryDirectory() as results:
        batch = Batch("local", Path(results), Observer(), exact)
        for cell in cells.load_cells(scenario):
            batch.run_as_twin(batch.prepare_cell(cell), lambda event: None, batch.cancellation)


def run_windthrow(scenario, *options, **kwargs):
    return run_command([*WINDTHROW, "run", scenario, "--backend", "local", *options], **kwargs)


def run_bare_hosts(*hosts, **variables):
    environment = {name: os.environ[name] for name in HOST_VARIABLES if name in os.environ}
    environment |= {"PATH": f"{STACK}/bin:{os.defpath}", "HOME": "/tmp", **SETTINGS, **RAY.settings, **variables}
    run_command([DIRECTORY / "bare.sh", *hosts], env=environment, cwd=DIRECTORY)


def run_same_cluster():
    node_specs = [("head", 1, 0), ("worker-0", 2, 2), ("worker-1", 3, 2)]
    nodes = [
        NodeInfo(name, f"10.78.0.{host}", "10.78.0.1", cpus, None, LOCK.versions) for name, host, cpus in node_specs
    ]
    head, *workers = (shlex.join(RAY.get_start_command(node)).replace(layout.STACK, str(STACK)) for node in nodes)
    run_bare_hosts(f"{head}; start_workers; python job.py --die", *workers, **RAY.get_environment(nodes[0]))


def run_upstream_test():
    run_bare_hosts(f"python -m unittest {UPSTREAM_TEST}")


def measure_run():
    """one kill and its recovery"""
    cache_twins(KILL_SCENARIO)
    cache_twins(KILL_SCENARIO, exact=True)
    cost, exact_cost, bare_cost, upstream_cost = measure_medians(
        SAMPLE_COUNT,
        windthrow=lambda: run_windthrow(KILL_SCENARIO),
        exact=lambda: run_windthrow(KILL_SCENARIO, "--exact"),
        same_cluster=run_same_cluster,
        their_test=run_upstream_test,
    )
    print(f"  windthrow takes {cost.seconds / upstream_cost.seconds:.2f} x their test")
    print(f"  with --exact, {exact_cost.seconds / upstream_cost.seconds:.2f} x that")
    print(f"  with --exact, {exact_cost.seconds / bare_cost.seconds:.2f} x the same cluster")


def measure_rate():
    """the same run eight times, and xgboost_ray's own test, each two at a time"""

    def run_upstream_tests():
        with ThreadPoolExecutor(PARALLELISM) as pool:
            list(pool.map(lambda _: run_upstream_test(), range(PARALLELISM)))

    cache_twins(KILL_SCENARIO)
    cost, upstream_cost = measure_medians(
        SAMPLE_COUNT,
        windthrow=lambda: run_windthrow(KILL_SCENARIO, f"-j{PARALLELISM}", f"--repeat={REPEATS}"),
        their_test=run_upstream_tests,
    )
    verdict_rate, test_rate = 60 * REPEATS / cost.seconds, 60 * PARALLELISM / upstream_cost.seconds
    print(f"  {verdict_rate:.2f} verdicts a minute and {test_rate:.2f} tests: {verdict_rate / test_rate:.2f} x")
    print(f"  {cost.cpu / REPEATS:.1f} CPU-s a verdict, and {upstream_cost.cpu / PARALLELISM:.1f} a test")


def measure_hang():
    """from the last progress to the verdict, beside a busy loop on every processor"""
    cache_twins(DIRECTORY / "hang.yaml")
    with tempfile.TemporaryDirectory() as results, run_busy_loops():
        run_windthrow(DIRECTORY / "hang.yaml", "--all", f"-j{PARALLELISM}", f"--results={results}")
        for record in map(Record, sorted(Path(results).glob("2*"))):
            history = record.history
            progress_time = max(
                history.get_last(Released).t, *(attempt.last_active_time for attempt in history.attempts)
            )
            verdict_time = record.metadata["seconds"] + record.metadata.get("seconds_in_line", 0)
            window_count = (verdict_time - progress_time) / history.get_first(Stall).window
            print(f"  {record.metadata['cell']}: {window_count:.2f} windows")


@cache
def get_role(process):
    """Return the role of `process`. The result is cached, so call it only after the process has had time to exec."""
    match = ROLE_PATTERN.search(" ".join(process.cmdline()[:4]))
    return match and match[0]


def measure_overhead(scenario):
    """Return the run's seconds, and the CPU seconds and peak MB of the harness, the agents and the proxies."""
    start_time, cpu_seconds, peaks, known_processes = time.monotonic(), {}, [0], set()

    def monitor(harness):
        while harness.poll() is None:
            memory, processes = 0, []
            with suppress(psutil.Error):
                processes = [harness, *harness.children(recursive=True)]
            for process in known_processes.intersection(processes):
                with suppress(psutil.Error):
                    if get_role(process):
                        cpu_seconds[process] = sum(process.cpu_times()[:2])
                        memory += process.memory_info().rss
            known_processes.update(processes)
            peaks.append(memory)
            time.sleep(0.5)

    run_windthrow(scenario, monitor=monitor)
    by_role = sum((Counter({get_role(process): seconds}) for process, seconds in cpu_seconds.items()), Counter())
    return time.monotonic() - start_time, by_role, max(peaks) / 1e6


def measure_scale():
    """with a reset, so that all links between workers are proxied"""
    for worker_count, row_count in ((2, 20_000), (2, 200_000), (8, 20_000), (16, 20_000), (32, 20_000)):
        fields = {
            "cluster": {"workers": worker_count},
            "workload": {"trainer": "xgboost_ray", "rounds": 20, "restarts": 1, "data": {"rows": row_count}},
            "faults": [{"kind": "reset", "ranks": [0, 1], "at": {"round": 10}}],
        }
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
            print(json.dumps(fields), file=file, flush=True)
            cache_twins(Path(file.name))
            seconds, cpu_seconds, memory = measure_overhead(file.name)
        breakdown = ", ".join(f"{role} {role_seconds:.1f}" for role, role_seconds in sorted(cpu_seconds.items()))
        node_seconds = cpu_seconds.total() / (worker_count + 1)
        overhead = f"own CPU {cpu_seconds.total():.1f} s ({breakdown}), or {node_seconds:.2f} a node"
        print(
            f"  {worker_count} workers, {row_count:,} rows: {seconds:.1f} s; {overhead}; own MB {memory:.0f}",
            flush=True,
        )


if __name__ == "__main__":
    benchmarks = {"run": measure_run, "rate": measure_rate, "hang": measure_hang, "scale": measure_scale}
    if set(sys.argv[1:]) - set(benchmarks):
        sys.exit(__doc__)
    for name in sys.argv[1:] or benchmarks:
        print(f"{name}: {benchmarks[name].__doc__}", flush=True)
        benchmarks[name]()
