"""Converts a RayJob's status changes to events for the ends of job runs."""

import re
import threading
import time
from collections.abc import Iterator

from windthrow.engines.services import HEAD
from windthrow.kuberay.rayjob import SUBMITTER, RayJobStatus
from windthrow.node.protocol.events import JobExit, JobFinalized, OperatorEvent
from windthrow.node.protocol.message import Event
from windthrow.node.protocol.reports import Error


class JobTracker:
    """Reports a job run that will be retried as `JobExit`, and the last run as `JobFinalized`."""

    def __init__(self) -> None:
        self.state = RayJobStatus("", "", "")
        self.is_running = False
        self.abandoned_clusters: set[str] = set()
        self._last_exit: tuple[int | None, float] | None = None
        self._lock = threading.Lock()

    def begin_run(self) -> None:
        self.is_running = True

    def handle_head_loss(self) -> None:
        """End the run: the driver dies with the head, which the operator detects only later."""
        self._end_run(None)

    def handle_status(self, state: RayJobStatus) -> Iterator[Event]:
        previous_state, self.state = self.state, state
        if state.deployment in ("", previous_state.deployment):
            return
        message = re.split(r"\n|, last available logs", state.message)[0]
        summary = ": ".join([state.deployment, state.reason, message]) if state.reason else state.deployment
        yield OperatorEvent("State", summary)
        if state.deployment == "ValidationFailed":
            yield Error(f"KubeRay refused the RayJob: {message}")
        if state.deployment not in ("Retrying", "Complete", "Failed"):
            return
        match = re.search(r"exit code (-?\d+)", message)
        status = 0 if (state.deployment, state.job) == ("Complete", "SUCCEEDED") else int(match[1]) if match else 1
        was_running = self._end_run(status)
        if was_running and not previous_state.job and state.reason not in ("", "AppFailed"):
            cause = f"KubeRay abandoned the job before it started running: {summary}"
            yield Error(f"{cause}; see logs/{SUBMITTER}/{SUBMITTER}.log")
        elif state.deployment == "Retrying":
            self.abandoned_clusters.add(state.cluster)
            if was_running:
                yield JobExit(status).set_node(HEAD)
        elif self._last_exit and (was_running or status):
            yield JobFinalized(self._last_exit[0]).set_node(HEAD).set_time(self._last_exit[1])
        else:
            yield Error(f"the RayJob ended while no job run was in progress: {summary}")

    def _end_run(self, status: int | None) -> bool:
        """Record `status` for the current run. Return False if no run was in progress."""
        with self._lock:
            was_running, self.is_running = self.is_running, False
            if was_running:
                self._last_exit = status, time.monotonic()
        return was_running
