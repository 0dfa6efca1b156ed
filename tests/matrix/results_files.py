"""Builds plans, results and results files without running anything."""

import datetime
import itertools

from windthrow.tools.matrix import results_file
from windthrow.tools.matrix.baseline import Entry
from windthrow.tools.matrix.results_file import CellResult, MatrixPlan, PlannedCell, ResultsFile, RunSummary
from windthrow.tools.matrix.shards import Shard
from windthrow.tools.matrix.state import State

PACKAGES = {"python": "3.11", "numpy": "1.26.4", "ray": "2.9.3", "xgboost": "2.0.3"}
MIDNIGHT = datetime.datetime.now(datetime.UTC).replace(hour=0, minute=0, second=0, microsecond=0)
CODES = {"failed": "exception", "hung": "training_hung"}
_counter = itertools.count()


def parse_state(text):
    """Parse `verdict` or `verdict: signature`."""
    if isinstance(text, State):
        return text
    verdict, _, signature = text.partition(": ")
    return State(verdict=verdict, code=CODES.get(verdict) if signature else None, signature=signature)


def make_entry(*states, **fields):
    return Entry(**{"states": list(map(parse_state, states)), "stack": "ray-2.9", "packages": PACKAGES, **fields})


def make_cell(name, *states, **fields):
    baseline = {"accepted": make_entry(*states), "has_baseline": True} if states else {}
    return PlannedCell(**{"id": name, "stack": "ray-2.9", **baseline, **fields})


def make_result(name, *states, expected=("passed", "recovered"), packages=PACKAGES, record=None):
    runs = [
        RunSummary(
            record=record or f"run-{next(_counter)}",
            state=run_state,
            reason=run_state.cause or "because",
            symptom=run_state.cause,
            unmet=[] if run_state.verdict in expected and not run_state.unmet else ["expected otherwise"],
            seconds=20,
        )
        for run_state in map(parse_state, states)
    ]
    return CellResult(cell=name, runs=runs, packages=packages)


def make_shard(cells, results, hour=0, shard=(1, 1), backend="local", **fields):
    started = MIDNIGHT + datetime.timedelta(hours=hour)
    plan = MatrixPlan(
        id=f"matrix-{next(_counter)}", started=started, backend=backend, shard=Shard(*shard), cells=cells, **fields
    )
    return ResultsFile(plan, {item.cell: item for item in results})


def write_shard(directory, /, *args, **kwargs):
    shard = make_shard(*args, **kwargs)
    file = results_file.get_path(directory, shard.plan.id)
    results_file.create_file(file, shard.plan, list(shard.results.values()))
    return file
