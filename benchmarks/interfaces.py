"""Times each windthrow interface, on a small job and on one with ten times the rows and the rounds.

Pass any of `commands`, `engines` and `cold`; the default is all. `--backend NAME` is forwarded.
Each figure is from one call.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from measuring import WINDTHROW, measure_cost, run_command

SIZES = {"small": (20_000, 20), "large": (200_000, 200)}
ENGINES = {"Ray": "xgboost_ray", "Ray Train": "ray_train_xgboost", "Dask": "xgboost_dask", "Spark": "xgboost_spark"}
KILL = {"kind": "kill", "rank": 1, "at": {"round": 10}}


def write_scenario(directory, trainer, size, **fields):
    row_count, round_count = SIZES[size]
    workload = {"trainer": trainer, "rounds": round_count, "restarts": 3, "data": {"rows": row_count}}
    file = directory / f"{trainer}_{size}.yaml"
    file.write_text(json.dumps({"workload": workload, "faults": [KILL], **fields}, indent=1))
    return file


def time_command(name, directory, *command, **kwargs):
    cost = measure_cost(lambda: run_command(list(map(str, command)), cwd=directory, **kwargs))
    print(f"  {name}: {cost}", flush=True)


def time_commands(directory, backend):
    """each command on Dask, whose short startup masks the least overhead"""
    backend_option = f"--backend={backend}"
    for size in SIZES:
        cwd = directory / size
        cwd.mkdir()
        file = write_scenario(cwd, "xgboost_dask", size)
        cases = {f"case{number}": {"title": str(number)} for number in range(SIZES[size][1] * 5)}
        large_file = write_scenario(directory, "xgboost_dask", size, cases=cases)
        script = f"import windthrow; assert windthrow.run({str(file)!r}, backend={backend!r})[0].as_expected"
        pytest_argv = [sys.executable, "-m", "pytest", "-q", file, f"--windthrow-backend={backend}"]
        time_command(f"{size}, check of {len(cases)} cases", cwd, *WINDTHROW, "check", large_file)
        time_command(f"{size}, run with its twin", cwd, *WINDTHROW, "run", file, backend_option)
        time_command(f"{size}, run", cwd, *WINDTHROW, "run", file, backend_option)
        time_command(f"{size}, windthrow.run", cwd, sys.executable, "-c", script)
        time_command(f"{size}, pytest", cwd, *pytest_argv)
        time_command(f"{size}, matrix", cwd, *WINDTHROW, "matrix", file, backend_option)
        record = max((cwd / "results").glob("2*"))
        time_command(f"{size}, show", cwd, *WINDTHROW, "show", record)
        time_command(f"{size}, report", cwd, *WINDTHROW, "report")
        time_command(f"{size}, kit", cwd, *WINDTHROW, "kit", record)
        time_command(
            f"{size}, audit of one threat", cwd, *WINDTHROW, "audit", file, backend_option, "--only=link_reset"
        )
        time_command(
            f"{size}, hunt of one plan", cwd, *WINDTHROW, "hunt", file, backend_option, "--plans=1", "--seed=1"
        )
        bounds = "--package=xgboost", "--good=3.2.0", "--bad=3.5.0", "--repeat=1"
        time_command(
            f"{size}, bisect's two ends", cwd, *WINDTHROW, "bisect", file, backend_option, *bounds, statuses=(0, 1)
        )


def time_engines(directory, backend):
    """a kill and its recovery on each engine, first with the twin in parallel and then with the twin cached"""
    for engine, trainer in ENGINES.items():
        for size in SIZES:
            command = *WINDTHROW, "run", write_scenario(directory, trainer, size), f"--backend={backend}"
            time_command(f"{engine}, {size}, with its twin", directory, *command)
            time_command(f"{engine}, {size}", directory, *command)


def time_cold_start(directory, backend):
    """the first run on Dask with an empty windthrow cache. uv and Go keep their downloads"""
    command = *WINDTHROW, "run", write_scenario(directory, "xgboost_dask", "small"), f"--backend={backend}"
    time_command("run", directory, *command, env={**os.environ, "WINDTHROW_CACHE": str(directory / "cache")})


if __name__ == "__main__":
    benchmarks = {"commands": time_commands, "engines": time_engines, "cold": time_cold_start}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *benchmarks], default=[])
    parser.add_argument("--backend", default="local")
    args = parser.parse_args()
    for name in args.parts or benchmarks:
        print(f"{name}: {benchmarks[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as temporary_directory:
            benchmarks[name](Path(temporary_directory), args.backend)
