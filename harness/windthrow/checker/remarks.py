"""Describes how the harness and the host affected a run. None of it changes the verdict."""

import math
from collections import Counter
from collections.abc import Iterator

from windthrow.checker.analysis import capacity, obstacles
from windthrow.checker.analysis.causes import describe_exit
from windthrow.checker.checks.one_worker import compare_with_one_worker
from windthrow.checker.checks.one_worker_outputs import CHECK_NAME
from windthrow.checker.judgement import Adoption
from windthrow.checker.run import Run
from windthrow.common.values import format_percent
from windthrow.engines.services import S3
from windthrow.faults.base import Trait
from windthrow.kuberay.rayjob import SUBMITTER
from windthrow.node.protocol.events import JobExit, JobFailed, MachineOutOfMemory, NodeUp, OperatorEvent, OutOfMemory
from windthrow.node.protocol.reports import Adopted, ClusterRequest
from windthrow.record.attempts import Training
from windthrow.record.reader import Record


def list_remarks(record: Record) -> Iterator[str]:
    history, spec = record.history, record.spec
    yield from (f"adopted: {adoption}" for adoption in get_adoptions(record))
    if settings := list_unapplied_settings(record):
        yield f"the test cluster lacks these settings of the job's own: {', '.join(settings)}"
    if spec.workload.sample and any(fit.start.is_sampled for fit in history.fits.values()):
        yield f"each fit trained on a sample of about {format_percent(spec.workload.sample)} of its rows"
    if skip_reason := compare_with_one_worker(Run(record)).skip_reason:
        yield f"the {CHECK_NAME} did not run: {skip_reason}"
    if obstacle := next(filter(None, map(obstacles.find_obstacle, filter(None, (record.twin, record)))), None):
        yield f"hint: {obstacle}"
    for number, failure in enumerate(history.get_events(JobFailed)[: history.job_run_count - 1], 1):
        yield f"in run {number}, {describe_exit(failure)}; it was run again"
    if (job_exit := history.get_first(JobExit)) and job_exit.status is None and not spec.cluster.operator:
        retries = spec.workload.retries
        reason = f"`workload.retries` is {retries}" if history.job_run_count > retries else "the head was not replaced"
        yield f"the job was not run again, because {reason}"
    yield from _describe_operator(record)
    if skipped_seconds := history.get_skipped_seconds():
        yield f"windthrow skipped {skipped_seconds:.1f}s of the trainer's idle time; recovery times include it"
    for node, enforcer in dict.fromkeys((event.node, event.enforcer) for event in history.get_events(OutOfMemory)):
        yield f"{node} exceeded its memory cap, and the {enforcer} killed a process"
    if history.get_first(MachineOutOfMemory):
        yield "during the run, the kernel's OOM killer killed a process on this host"
    spans = [_get_time_span(training) for training in history.trainings if training.is_distributed]
    for index, fault in enumerate(spec.faults):
        fire_time = history.faults[index].fire_time
        is_outside = fire_time and spans and not any(start <= fire_time <= end for start, end in spans)
        if is_outside and not fault.at.trigger.can_fire_outside_training:
            yield f"fault {index + 1} fired while no distributed training was running"
    if spec.links and any(Trait.ENDS_PROCESSES in fault.traits for fault in spec.faults):
        yield "a kill met a proxied link: through Toxiproxy, a peer's death is always a FIN, never a reset"


def get_adoptions(record: Record) -> list[Adoption]:
    events = record.history.get_events(Adopted)
    return list(dict.fromkeys(Adoption(resource=event.what, call=event.call, location=event.line) for event in events))


def list_unapplied_settings(record: Record) -> list[str]:
    requests, spec = record.history.get_events(ClusterRequest), record.spec
    return list(capacity.list_unapplied_settings(requests, spec.cluster, spec.workload.env))


def _describe_operator(record: Record) -> Iterator[str]:
    history, events = record.history, record.history.get_events(OperatorEvent)
    if states := [event.text for event in events if event.reason == "State" and event.text != "Initializing"]:
        yield f"KubeRay: the RayJob was {'; then '.join(states)}"
    start_counts = Counter(event.node for event in history.get_events(NodeUp) if event.node not in (SUBMITTER, S3))
    if events and (replaced_nodes := sorted(node for node, count in start_counts.items() if count > 1)):
        yield f"KubeRay created a new pod for {', '.join(replaced_nodes)}"
    pod_faults = (fault for fault in record.spec.faults if Trait.TARGETS_S3 not in fault.traits)
    if events and any(getattr(fault, "replace_after", None) for fault in pod_faults):
        yield "KubeRay replaces a pod immediately, regardless of `replace_after`"
    yield from (f"changed in the manifest: {change}" for change in record.metadata.get("manifest_changes", ()))


def _get_time_span(training: Training) -> tuple[float, float]:
    finisher = training.last_attempt.completing_fit
    return training.attempts[0].start_time, finisher.end.t if finisher else math.inf
