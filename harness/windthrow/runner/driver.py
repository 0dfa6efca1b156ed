"""The event loop of one job: feeds events to the scheduler, and executes the actions that it returns.

Each call to a node runs in a thread and returns its outcome as an event, so the loop never blocks on a node.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import assert_never

from windthrow.cluster.agent import NodeUnavailableError
from windthrow.cluster.cluster import Cluster
from windthrow.engines.base import JobSettings
from windthrow.engines.services import HEAD
from windthrow.node.protocol import events, requests
from windthrow.node.protocol.message import Event
from windthrow.node.protocol.reports import Connect, WatchdogSet
from windthrow.runner import scheduler
from windthrow.runner.event_queue import EventQueue, run_in_thread, to_error_event
from windthrow.runner.injector import Injector
from windthrow.runner.sampler import Sampler
from windthrow.runner.scheduler import actions
from windthrow.scenario.spec import Spec

_MAX_JOB_TIMEOUT = 600
"""A job that waits longer for an unresponsive peer is hung."""
_MIN_IDLE_SECONDS = 0.2
"""How long all nodes must be idle before a wait is skipped."""


class Driver:
    def __init__(self, spec: Spec, cluster: Cluster, queue: EventQueue, injector: Injector) -> None:
        self._cluster = cluster
        self._queue = queue
        self._injector = injector
        # An operator counts the retries itself, and creates a new cluster for each.
        self._is_managed = bool(spec.cluster.operator)
        self._state = scheduler.State(spec.faults, spec.limits, queue.writer.get_time())
        self._state.retries_left = math.inf if self._is_managed else spec.workload.retries
        self._state.retry_needs_head = not self._is_managed
        self._sampler = Sampler(cluster)
        self._command: list[str] = []

    def run(self, command: list[str]) -> None:
        """Run `command` until the job exits or is aborted, and each fired fault is confirmed or missed."""
        self._command = command
        self._queue.revise_event = lambda event: scheduler.revise_event(self._state, event)
        self._start_job()
        try:
            while not self._state.is_finished:
                for event in self._queue.take_events():
                    self._apply_event(event)
                self._apply_event(events.Tick())
        finally:
            self._injector.cancel_follow_ups()

    def _start_job(self) -> None:
        now = time.monotonic()
        job_start = events.JobStart(self._cluster.start_job(self._command)).set_node(HEAD).set_time(now)
        self._apply_event(self._queue.record_event(job_start))

    def _apply_event(self, event: Event) -> None:
        if isinstance(event, events.FaultConfirmed):
            self._record_detection_time(event.fault)
        now = self._queue.writer.get_time()
        self._state, next_actions = scheduler.apply_event(self._state, self._queue.history, event, now)
        if self._state.is_job_over:
            self._injector.cancel_follow_ups()
        for action in next_actions:
            self._execute_action(action)

    def _execute_action(self, action: actions.Action) -> None:
        match action:
            case actions.RecordEvent(event):
                self._apply_event(self._queue.record_event(event))
            case actions.InjectFault(index, ranks, progress):
                self._run_async(lambda: self._injector.inject(index, ranks, progress))
            case actions.PollFault(index):
                self._run_async(lambda: self._injector.poll(index))
            case actions.WithdrawFault(index):
                self._run_async(lambda: self._injector.withdraw(index))
            case actions.OpenGate(node, gate):
                self._run_async(lambda: self._open_gate(node, gate))
            case actions.TakeStallSample():
                self._run_async(lambda: self._sampler.take_sample(action))
            case actions.SkipWaitWhenIdle(wait):
                self._run_async(lambda: self._skip_wait_when_idle(wait))
            case actions.StopEngine():
                self._report_retry_step(f"stopping {self._cluster.engine.name}, to run the job again")
                self._run_async(self._stop_engine)
            case actions.StartEngine(has_active_faults):
                self._report_retry_step(f"starting {self._cluster.engine.name} again")
                self._run_async(lambda: self._start_engine(has_active_faults))
            case actions.StartJob():
                self._queue.record_status(f"running the job again (run {self._queue.history.job_run_count + 1})")
                self._start_job()
            case _:
                assert_never(action)

    def _report_retry_step(self, text: str) -> None:
        if not self._is_managed:
            self._queue.record_status(text)

    def _run_async(self, function: Callable[[], Event | None]) -> None:
        def report_outcome() -> None:
            try:
                outcome = function()
            except Exception as error:
                outcome = to_error_event(error)
            if outcome:
                self._queue.put(outcome)

        run_in_thread(report_outcome)

    def _stop_engine(self) -> Event:
        self._cluster.stop_engine()
        return events.EngineStopped()

    def _start_engine(self, has_active_faults: bool) -> Event:
        self._cluster.restart_engine(has_active_faults)
        return events.EngineStarted()

    def _skip_wait_when_idle(self, wait: events.WaitStarted) -> None:
        """Skip `wait` once all nodes are idle. Back off, or polling itself would keep a loaded machine busy."""
        seconds = _MIN_IDLE_SECONDS * self._cluster.plan.oversubscription
        with suppress(NodeUnavailableError):
            while self._queue.writer.get_time() + seconds < wait.t + wait.seconds and not self._state.is_job_over:
                if all(self._cluster.call_all(requests.CheckIdle(seconds)).values()):
                    self._cluster.get_agent(wait.node).call(requests.SkipWait(wait.wait_id))
                    return
                seconds *= 1.5

    def _open_gate(self, node: str, gate: int) -> None:
        with suppress(NodeUnavailableError):
            self._cluster.get_agent(node).call(requests.OpenProbeGate(gate))

    def _record_detection_time(self, index: int) -> None:
        """Record when the engine, or a timeout that the job set for its ranks, must detect fault `index`."""
        fault, plan, history = self._state.faults[index], self._cluster.plan, self._queue.history
        declared_timeouts = [event.time_out for event in history.get_events(Connect)]
        declared_timeouts += [event.seconds for event in history.get_events(WatchdogSet)]
        timeouts = [seconds for seconds in declared_timeouts if seconds and seconds <= _MAX_JOB_TIMEOUT]
        if fault.outage:
            is_in_group = any(fit.start.team for fit in history.fits.values() if not fit.end)
            settings = JobSettings(plan.versions, self._cluster.engine_variables, is_in_group)
            timeouts += filter(None, [self._cluster.engine.get_detection_seconds(fault.outage, settings)])
        if timeouts and not fault.duration:
            self._queue.record_event(events.DetectionPending(index, max(timeouts)))
