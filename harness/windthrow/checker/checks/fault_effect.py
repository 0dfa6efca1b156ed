"""Checks that each fault was injected on a node, and at a time, at which it could affect the job."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from windthrow.checker.codes import Code
from windthrow.checker.observation import Observation
from windthrow.checker.run import Run
from windthrow.engines import ENGINES
from windthrow.engines.services import HEAD
from windthrow.faults.base import Fault, Trait
from windthrow.node.protocol.events import NodeDown
from windthrow.node.protocol.reports import Connect, WorkEnd, WorkStart
from windthrow.record.attempts import Attempt
from windthrow.record.reader import Record

_S3_REQUEST = re.compile(r"^[\d.]+ [A-Z]+ /", re.MULTILINE)


def check_fault_effect(run: Run) -> Iterator[Observation]:
    usage = _NodeUsage(run)
    for index, fault in enumerate(run.spec.faults):
        fire_time = run.history.faults[index].fire_time
        if fire_time and (reason := _explain_no_effect(run, usage, fault, fire_time)):
            yield Observation(Code.FAULT_INEFFECTIVE, related=reason, number=index + 1, fault=str(fault))


class _NodeUsage:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._workers = run.spec.cluster.worker_names
        self.has_trained_on_workers = any(fit.node in self._workers for fit in run.history.fits.values())

    @cached_property
    def worker_tasks(self) -> list[Work]:
        return [task for task in read_work(self._run.record) if task.node in self._workers]

    def find_unused_targets(self, fault: Fault, timestamp: float) -> list[str]:
        """Return the targets of `fault` that the job did not need at `timestamp`. The head represents the engine."""
        targets = [] if Trait.ALWAYS_HITS_JOB in fault.traits else fault.named_nodes
        nodes = targets if targets == [HEAD] else [node for node in targets if node in self._workers]
        return [node for node in nodes if not self._is_needed(node, timestamp)]

    def _is_needed(self, node: str, timestamp: float) -> bool:
        node_tasks = [task for task in self.worker_tasks if node in (task.node, HEAD)]
        if any(task.end >= timestamp for task in node_tasks):
            return True
        # A later task may have needed the node's results, or may have been scheduled elsewhere.
        attempts = (attempt for attempt in self._run.history.attempts if attempt.start_time < timestamp)
        join_times = {fit.start.t for attempt in attempts for fit in attempt.fits}
        has_later_task = any(task.start >= timestamp and task.start not in join_times for task in self.worker_tasks)
        return has_later_task and (bool(node_tasks) or self._is_used_later_by_twin(node, timestamp))

    def _is_used_later_by_twin(self, node: str, timestamp: float) -> bool:
        """Return True if a twin used `node` later. Clocks differ, so time is measured in started trainings."""
        trainings = (training for training in self._run.history.trainings if training.is_distributed)
        prior_count = sum(training.attempts[0].start_time <= timestamp for training in trainings)
        for twin in self._run.twins:
            prior_trainings = [training for training in twin.history.trainings if training.is_distributed][:prior_count]
            end_time = max((training.last_attempt.last_active_time for training in prior_trainings), default=-math.inf)
            if any(task.node == node and task.start > end_time for task in read_work(twin.record)):
                return True
        return False


def _explain_no_effect(run: Run, usage: _NodeUsage, fault: Fault, fire_time: float) -> Observation | None:
    code, attempts = Code.FAULT_INEFFECTIVE, run.history.attempts
    s3_logs = (log for entry in (run, *run.twins) for log in entry.record.list_logs() if log.source == "requests")
    if Trait.TARGETS_S3 in fault.traits and not any(_S3_REQUEST.search(log.read_text()) for log in s3_logs):
        return Observation(code, template="s3_unused")
    open_attempts = [entry for entry in attempts if not any(rank.end.t < fire_time for rank in entry.ended_fits)]
    live_attempts = [attempt for attempt in open_attempts if attempt.start_time <= fire_time]
    if any(_has_failed_from_fault(run, attempt, fire_time) for attempt in live_attempts):
        return None
    if not (unused_nodes := usage.find_unused_targets(fault, fire_time)):
        is_too_late = fault.at.trigger.is_time_based and attempts and not open_attempts
        return Observation(code, template="fault_too_late") if is_too_late else None
    if not usage.worker_tasks:
        return Observation(code, template="workers_unused", advice=ENGINES[run.spec.cluster.engine].connection_hint)
    if rank_nodes := sorted({fit.node for attempt in live_attempts if attempt.is_distributed for fit in attempt.fits}):
        return Observation(code, template="ranks_elsewhere", nodes=rank_nodes)
    if busy_nodes := sorted({task.node for task in usage.worker_tasks if task.end >= fire_time}):
        return Observation(code, template="node_unused", node=unused_nodes[0], nodes=busy_nodes)
    return Observation(code, template="fault_too_late" if usage.has_trained_on_workers else "workers_finished")


def _has_failed_from_fault(run: Run, attempt: Attempt, fire_time: float) -> bool:
    """Return True if the fault at `fire_time` ended `attempt`, and not a later fault or a stop by the job."""
    if not attempt.broke_after_fault or attempt.stopped_by_tuner or attempt.job_stop_time is not None:
        return False
    return run.history.get_last_fault_time(attempt.ended_fits[0].end.t) == fire_time


class Work(NamedTuple):
    node: str
    start: float
    end: float


def read_work(record: Record) -> list[Work]:
    """Return the job's fits, and the tasks that the engine's workers ran for it."""
    history = record.history
    end_times = {event.fit: event.t for event in history.get_events(WorkEnd)}

    def get_loss_time(node: str, min_time: float) -> float:
        events = (event for event in history.get_events(NodeDown) if event.node == node and event.t >= min_time)
        return min((event.t for event in events), default=math.inf)

    work = [
        Work(event.node, event.t, end_times.get(event.fit) or get_loss_time(event.node, event.t))
        for event in history.get_events(WorkStart)
    ]
    work += [Work(fit.node, fit.start.t, fit.end.t if fit.end else math.inf) for fit in history.fits.values()]
    work += [Work(event.node, event.t, event.t) for event in history.get_events(Connect)]
    if pattern := ENGINES[record.spec.cluster.engine].task_log_pattern:
        for log in (log for log in record.list_logs() if log.source == "workers"):
            start_times: dict[str, float] = {}
            for timestamp, text in log.read_lines():
                if match := re.search(pattern, text):
                    work.append(Work(log.node, start_times.setdefault(match[1], timestamp), timestamp))
    return work
