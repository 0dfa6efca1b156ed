"""Runs the whole job on one rank, and adds those runs to the record of its run without faults."""

from dataclasses import replace

from windthrow.checker.checks.one_worker import compare_with_one_worker
from windthrow.checker.run import Run
from windthrow.node import layout
from windthrow.node.protocol.events import Status
from windthrow.record.reader import Record, get_one_worker_name
from windthrow.runner.cancellation import Cancellation
from windthrow.runner.event_queue import Listener
from windthrow.runner.setup import Setup, make_twin_setup
from windthrow.runner.twin import Twin

_MIN_STALL_SECONDS, _MIN_TOTAL_SECONDS = 20, 60
_MAX_CPUS = 256


def run_on_one_worker(setup: Setup, record: Record, listener: Listener, cancellation: Cancellation) -> str:
    """Add as many runs to `record` as the comparison needs. Return the reason if it has no answer."""
    if setup.cell.spec.workload.rayjob:
        return "the RayJob sets the number of workers"
    listener(Status("running the job on one worker"))
    while True:
        name = get_one_worker_name(number := len(record.one_worker_runs) + 1)
        # A job's input may depend on the date, so a cached run is valid only for the same `record`.
        twin = Twin(
            _create_setup(setup, record, number),
            record.directory / name,
            listener,
            cancellation,
            variant=record.metadata["started"],
        )
        twin.wait()
        record.reload_twin(name)
        if len(record.one_worker_runs) < number:
            return twin.failure or str(cancellation.reason)
        comparison = compare_with_one_worker(Run(record))
        if not comparison.needs_another_run or cancellation.reason:
            return comparison.skip_reason


def _create_setup(setup: Setup, record: Record, number: int) -> Setup:
    twin = make_twin_setup(setup)
    spec, cluster = twin.cell.spec, twin.cell.spec.cluster
    updates = {
        "cluster": {
            "workers": 1,
            "cpus": min(cluster.workers * cluster.cpus, _MAX_CPUS),
            "memory_limit": cluster.memory_limit and cluster.workers * cluster.memory_limit,
        },
        # As in a single process, the driver and the worker hash strings alike.
        "workload": {"env": {"PYTHONHASHSEED": str(number), **spec.workload.env, layout.ONE_WORKER_ENV: str(number)}},
        # A job that needs a second worker may wait for it forever.
        "limits": {
            "stall": round(_MIN_STALL_SECONDS + record.history.measure_timing().max_wait_seconds),
            "total": round(_MIN_TOTAL_SECONDS + 2 * cluster.workers * record.metadata["seconds"]),
        },
    }
    sections = {key: getattr(spec, key).model_copy(update=update) for key, update in updates.items()}
    cell = replace(twin.cell, spec=spec.model_copy(update=sections))
    return replace(twin, cell=cell, job=cell.assemble_job().disable_retries())
