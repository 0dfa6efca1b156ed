"""Runs cells in parallel on one backend, and reports their progress to an observer."""

import threading
import uuid
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from windthrow.checker import Result, judge_record
from windthrow.cluster import backends
from windthrow.cluster.cluster import Cluster
from windthrow.node.protocol.message import Event
from windthrow.record.reader import Record
from windthrow.record.writer import write_metadata
from windthrow.runner import one_worker, single_run, twin
from windthrow.runner.cancellation import POLL_INTERVAL, Cancellation
from windthrow.runner.capacity import Capacity
from windthrow.runner.event_queue import Listener
from windthrow.runner.executor import Executor, Task
from windthrow.runner.lifecycle import RetainedCluster
from windthrow.runner.setup import Setup, prepare_cell
from windthrow.runner.shortcuts import Shortcut
from windthrow.runner.single_run import Listeners
from windthrow.scenario.cells import Cell


class Observer:
    """Receives progress callbacks from any thread. The base class ignores them."""

    keeps_nodes = False
    """Whether `inspect_cluster` is called after each verdict."""

    def log_status(self, text: str) -> None:
        """Report a step that belongs to no run, such as resolving a stack."""

    def track_run(self, cell: Cell) -> AbstractContextManager[Listeners]:
        """Return a context that spans one run of `cell`, and yields its listeners."""
        return nullcontext(Listeners())

    def report_result(self, cell: Cell, result: Result) -> None:
        pass

    def inspect_cluster(self, cluster: Cluster, cancellation: Cancellation) -> None:
        """Use `cluster` after its run. Its nodes stay up until this returns."""


class Batch:
    def __init__(self, backend: str | None, results_root: Path, observer: Observer, exact: bool = False) -> None:
        self.backend = backends.select_backend(backend)
        self.capacity = Capacity(self.backend)
        self.cancellation = Cancellation()
        self._is_exact, self._batch_id = exact, uuid.uuid4().hex[:12]
        self.results_root = results_root
        self._observer = observer
        single_run.create_results_root(results_root)
        for orphan in backends.get_backend(self.backend).remove_orphans():
            observer.log_status(f"swept {orphan}")

    def prepare_cell(self, cell: Cell, wheels_only: bool = False) -> Setup:
        log_status = self._observer.log_status
        setup = prepare_cell(cell, self.backend, log_status, wheels_only=wheels_only, exact=self._is_exact)
        return replace(setup, batch_id=self._batch_id)

    def run(self, setup: Setup, slot: threading.Event | None = None) -> Result:
        observer = self._observer
        with RetainedCluster() as cleanup:
            with observer.track_run(setup.cell) as listeners:
                retained = cleanup if observer.keeps_nodes else None
                result = single_run.run_cell(setup, self.results_root, listeners, self.cancellation, retained, slot)
            observer.report_result(setup.cell, result)
            if cleanup.cluster and not self.cancellation.reason:
                observer.inspect_cluster(cleanup.cluster, self.cancellation)
        return result

    def get_architecture(self) -> str:
        return backends.get_backend(self.backend).get_architecture()

    def run_as_twin(
        self, setup: Setup, listener: Listener, cancellation: Cancellation, path: Path | None = None
    ) -> Result:
        """Run a fault-free `setup` through the twin cache, so that later runs can reuse it. Its record is `path`."""
        path = path or single_run.make_record_path(self.results_root, setup.cell.id)
        with self._observer.track_run(setup.cell) as listeners:

            def forward_event(event: Event) -> None:
                listeners.run(event)
                listener(event)

            return single_run.run_as_twin(setup, path, forward_event, cancellation)

    def run_on_one_worker(self, setup: Setup, directory: Path) -> tuple[Result, str]:
        """Judge the run of `setup` in `directory` again with runs on one worker. Also return why none could decide."""
        record = Record(directory)
        with self._observer.track_run(setup.cell) as listeners:
            skip_reason = one_worker.run_on_one_worker(setup, record, listeners.run, self.cancellation)
        record.metadata["one_worker_failure"] = skip_reason
        write_metadata(directory, record.metadata | {"judgement": judge_record(record).model_dump(mode="json")})
        return Result.from_record(Record(directory)), skip_reason

    def run_all(self, setups: Sequence[Setup], parallelism: int | None) -> list[Result]:
        """Return the results in the order of `setups`."""
        node_count = max((len(setup.cell.spec.full_cluster.node_names) for setup in setups), default=1)
        parallelism = parallelism or self.capacity.get_parallelism(node_count)
        can_prefetch = (
            self.capacity.can_fit((parallelism + 1) * node_count)
            and not (self._is_exact or self._observer.keeps_nodes)
            # The operator's own timers would run while a RayJob waits for its slot.
            and not any(setup.cell.spec.needs.memory or setup.cell.spec.cluster.operator for setup in setups)
        )
        results: dict[int, Result] = {}

        def create_task(index: int, setup: Setup) -> Task[Result]:
            slot = threading.Event()
            return Task(partial(self._run_in_slot, setup, slot), partial(results.__setitem__, index), slot)

        Executor(parallelism, self.cancellation, prefetch=can_prefetch).run(map(create_task, count(), setups))
        return [results[index] for index in range(len(setups))]

    def _run_in_slot(self, setup: Setup, slot: threading.Event) -> Result:
        """Run `setup` once `slot` is set. If it needs no new twin, start its cluster while waiting."""
        if not slot.is_set() and (setup.twin is None or twin.is_cached(setup.twin)):
            return self.run(replace(setup, shortcuts=setup.shortcuts | {Shortcut.START_EARLY}), slot)
        while not slot.wait(POLL_INTERVAL):
            self.cancellation.raise_if_cancelled()
        return self.run(setup)
