"""Starts and stops one run's cluster, and writes any failure to the record.

Clusters are never reused: Ray keeps a failed job's placement groups and threads, so runs would not be independent.
"""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress

from windthrow.checker.analysis.tracebacks import read_last_line
from windthrow.cluster import backends
from windthrow.cluster.cluster import Cluster
from windthrow.common.errors import HarnessError, InputError
from windthrow.engines.services import HEAD
from windthrow.job.assembly import BAD_INPUT_PREFIX
from windthrow.node.protocol.events import Finished
from windthrow.node.protocol.message import Event
from windthrow.node.protocol.reports import Error
from windthrow.node.protocol.requests import Flush
from windthrow.record.reader import Record
from windthrow.runner.cancellation import RunStoppedError, StopReason
from windthrow.runner.event_queue import EventQueue, RunFailedError, to_error_event
from windthrow.runner.job import run_job
from windthrow.runner.setup import Setup


class RetainedCluster(ExitStack):
    """Keeps a run's cluster up after the run, until this context exits."""

    cluster: Cluster | None = None
    """None if the run failed before its job ended."""


def run_on_new_cluster(
    setup: Setup,
    queue: EventQueue,
    twin_events: Sequence[Future[Event]] = (),
    retained: RetainedCluster | None = None,
    slot: threading.Event | None = None,
) -> None:
    """Start a cluster and run the job of `setup`. If there is a `slot`, the job waits for it."""
    with finalize_record(queue), ExitStack() as cleanup:
        cluster = cleanup.enter_context(open_cluster(setup, queue))
        if slot and not slot.is_set():
            queue.record_status("waiting for an earlier run to end")
            start_time = queue.writer.get_time()
            while not slot.wait(0.05):
                list(queue.take_events(0))
            queue.writer.update_metadata(seconds_in_line=round(queue.writer.get_time() - start_time, 1))
        run_job(setup, cluster, queue, twin_events)
        cluster.stop_reporting()
        if retained:
            retained.cluster = cluster
            retained.push(cleanup.pop_all())


@contextmanager
def finalize_record(queue: EventQueue) -> Iterator[None]:
    """Finish the record on exit. Only InputError and KeyboardInterrupt propagate; others become `Error` events."""
    try:
        yield
    except RunFailedError:
        pass
    except (KeyboardInterrupt, InputError) as error:
        queue.put(Error(str(error) or str(RunStoppedError(StopReason.INTERRUPT))))
        raise
    except Exception as error:
        queue.put(to_error_event(error))
    finally:
        list(queue.drain_events())
        if not queue.writer.failure:
            queue.record_event(Finished())


@contextmanager
def open_cluster(setup: Setup, queue: EventQueue) -> Iterator[Cluster]:
    """Yield a cluster with its services ready and a built-in trainer's data prepared."""
    mounts, backend = setup.resolve_mounts(queue.record_status), backends.get_backend(setup.backend)
    with backend.open_provider(setup.lock, mounts, queue.record_status, setup.small_disks) as provider:
        cluster = setup.job.create_cluster(provider, setup.build_cluster_plan(), queue.put)
        enforcer = cluster.memory_enforcer if setup.cell.spec.cluster.memory else None
        queue.writer.update_metadata(settings=cluster.settings, memory_enforced_by=enforcer)
        try:
            queue.record_status("starting the nodes")
            queue.run_tasks(cluster.start_nodes)
            queue.record_status(f"starting {cluster.engine.name}")
            queue.run_tasks(cluster.start_services, lambda: _prepare_data(setup, cluster, queue))
            yield cluster
        except RunFailedError, HarnessError, KeyboardInterrupt:
            with suppress(HarnessError):
                cluster.call_all(Flush(), timeout=2)
            raise
        finally:
            cluster.stop_reporting()


def _prepare_data(setup: Setup, cluster: Cluster, queue: EventQueue) -> None:
    command, head = setup.job.prepare_command, cluster.get_agent(HEAD)
    if command and head.run("data", command, setup.cell.spec.limits.total) != 0:
        head.call(Flush())
        last_line = read_last_line(Record(queue.writer.directory), "data") or "it was not ready within `limits.total`"
        key = "data" if setup.cell.spec.workload.trainer else "command"
        message = f"{setup.cell.path}: workload.{key}: {last_line.removeprefix(BAD_INPUT_PREFIX)}"
        raise InputError(message) if last_line.startswith(BAD_INPUT_PREFIX) else HarnessError(message)
