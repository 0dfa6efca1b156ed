"""Injects, polls and withdraws faults. Each of these methods may block, and returns its outcome as an event."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial

from windthrow.cluster.agent import NodeUnavailableError
from windthrow.cluster.cluster import Cluster
from windthrow.faults.base import EvidenceCheck, Fault, FaultContext, FaultMissedError, Process, Progress
from windthrow.faults.waiting import wait_until
from windthrow.node.protocol import events
from windthrow.node.protocol.message import Event
from windthrow.runner.event_queue import to_error_event


class Injector:
    def __init__(self, faults: Sequence[Fault], cluster: Cluster, report_event: Callable[[Event], None]) -> None:
        self._faults = faults
        self._cluster = cluster
        self._report_event = report_event
        self._active_faults: dict[int, tuple[EvidenceCheck, ExitStack]] = {}
        self._job_ended = threading.Event()

    def inject(self, index: int, ranks: Mapping[int, Process], progress: Progress) -> Event:
        context = FaultContext(f"fault{index + 1}", self._cluster, ranks, partial(self._call_later, index), progress)
        cleanup = ExitStack()
        try:
            self._wait_and_fire(index, context)
            self._active_faults[index] = cleanup.enter_context(self._faults[index].inject(context)), cleanup
        except FaultMissedError as miss_error:
            return events.FaultMissed(index, str(miss_error))
        except NodeUnavailableError as node_error:
            return events.FaultMissed(index, f"{node_error} was not up")
        return events.FaultInjected(index)

    def poll(self, index: int) -> Event:
        evidence = self._active_faults[index][0]()
        return events.FaultConfirmed(index, evidence) if evidence else events.EvidencePending(index)

    def withdraw(self, index: int) -> Event:
        self._active_faults.pop(index)[1].close()
        return events.FaultWithdrawn(index)

    def withdraw_all(self) -> None:
        for index in reversed(list(self._active_faults)):
            self.withdraw(index)

    def cancel_follow_ups(self) -> None:
        self._job_ended.set()

    def _wait_and_fire(self, index: int, context: FaultContext) -> None:
        """Wait for the fault's `once`, if any. A group waits only once, as its first fault may corrupt the file."""
        at = self._faults[index].effective_at
        if not at.once:
            return
        try:
            if not index or at.trigger.is_time_based or self._faults[index - 1].effective_at != at:
                wait_until(at.once, context, self._job_ended)
        finally:
            self._report_event(events.FaultFired(index))

    def _call_later(self, index: int, delay: float, callback: Callable[[], object]) -> None:
        def run_after_delay() -> None:
            try:
                if not self._job_ended.wait(delay):
                    with suppress(NodeUnavailableError):
                        callback()
            except Exception as error:
                # A replacement node that is still starting when the job ends is stopped with the others.
                if not self._job_ended.is_set():
                    self._report_event(to_error_event(error))
            self._report_event(events.FollowUpDone(index))

        self._report_event(events.FollowUpPlanned(index))
        threading.Thread(target=run_after_delay, daemon=True).start()
