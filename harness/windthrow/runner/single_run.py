"""Runs a cell in parallel with its twin, and judges it."""

import datetime
import re
import threading
import uuid
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from windthrow.checker import Judgement, Result, judge_record
from windthrow.checker.checks.one_worker import needs_one_worker_run
from windthrow.common import source_files
from windthrow.common.errors import HarnessError, InputError
from windthrow.node.protocol.reports import Error
from windthrow.record.reader import TWIN, Record
from windthrow.record.writer import Writer
from windthrow.runner import capacity
from windthrow.runner.cancellation import Cancellation, StopReason
from windthrow.runner.event_queue import EventQueue, Listener
from windthrow.runner.lifecycle import RetainedCluster, run_on_new_cluster
from windthrow.runner.one_worker import run_on_one_worker
from windthrow.runner.setup import Setup, make_twin_setup
from windthrow.runner.twin import Twin, run_twins
from windthrow.scenario.spec import Verdict


class Listeners(NamedTuple):
    """The event listeners for the run's record and for the twin's."""

    run: Listener = lambda event: None
    twin: Listener = lambda event: None


def create_results_root(results_root: Path) -> None:
    """Create `results_root`. Mark a new one, so that `files: .` does not upload old records to the nodes."""
    try:
        results_root.mkdir(parents=True, exist_ok=True)
        if not any(results_root.iterdir()):
            (results_root / source_files.RESULTS_MARKER).touch()
    except OSError as error:
        raise InputError(f"{results_root}: cannot store results here: {error.strerror}") from None


def run_cell(
    setup: Setup,
    results_root: Path,
    listeners: Listeners,
    cancellation: Cancellation,
    retained: RetainedCluster | None = None,
    slot: threading.Event | None = None,
) -> Result:
    """Run `setup` once, and write its record to a new directory under `results_root`."""
    if setup.twin:
        setup = replace(setup, twin=replace(setup.twin, batch_id=setup.batch_id))
    machine = capacity.Capacity(setup.backend)
    with machine.reserve_memory(setup.cell.spec.needs.memory, setup.cell.id, cancellation):
        writer = setup.open_record(make_record_path(results_root, setup.cell.id))
        queue = EventQueue(writer, listeners.run, cancellation)
        twin = Twin(setup.twin, writer.directory / TWIN, listeners.twin, cancellation) if setup.twin else None
        try:
            if twin and not machine.can_fit(len(setup.cell.spec.full_cluster.node_names)):
                twin.wait()
            run_on_new_cluster(setup, queue, twin.events if twin else (), retained, slot)
            if twin and not (writer.failure or queue.history.get_first(Error)):
                twin.wait()
        finally:
            if twin:
                twin.cancel(StopReason.ERROR)
        failure = writer.failure or (twin.failure if twin else None)
        if not failure:
            record = Record(writer.directory)
            failure = run_twins(setup.twin, record, listeners.twin, cancellation) if setup.twin else None
        _update_duration(writer)
        judgement = Judgement.from_harness_error(failure) if failure else judge_record(record)
        if judgement.verdict is Verdict.PASSED and needs_one_worker_run(record):
            failure = run_on_one_worker(setup, Record(writer.directory), listeners.twin, cancellation)
            writer.update_metadata(one_worker_failure=failure)
            _update_duration(writer)
            judgement = judge_record(Record(writer.directory))
    writer.update_metadata(judgement=judgement.model_dump(mode="json"))
    return Result.from_judgement(judgement, writer.metadata, writer.directory)


def _update_duration(writer: Writer) -> None:
    writer.update_metadata(seconds=round(writer.get_time() - writer.metadata.get("seconds_in_line", 0), 1))


def run_as_twin(setup: Setup, directory: Path, listener: Listener, cancellation: Cancellation) -> Result:
    twin = Twin(make_twin_setup(setup), directory, listener, cancellation)
    twin.wait()
    if twin.input_error:
        raise twin.input_error
    if not (directory / "run.json").exists():
        cancellation.raise_if_cancelled()
        raise HarnessError(twin.failure)
    return Result.from_record(Record(directory))


def make_record_path(results_root: Path, cell_id: str) -> Path:
    timestamp = datetime.datetime.now(datetime.UTC).strftime("%Y%m%d-%H%M%S")
    name = re.sub(r"[^\w.+=-]+", "-", cell_id)[:100].strip("-")
    return (results_root / f"{timestamp}-{name}-{uuid.uuid4().hex[:6]}").absolute()
