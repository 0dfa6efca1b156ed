"""Reports whether each fault was injected, with the evidence or the reason why there is none."""

from pydantic import BaseModel

from windthrow.faults.base import Trait
from windthrow.faults.triggers.base import JobExtent
from windthrow.node.protocol.events import JobExit
from windthrow.node.protocol.reports import Saving
from windthrow.record.reader import Record


class FaultReport(BaseModel):
    kind: str
    description: str
    landed: bool
    evidence: str
    """The evidence of the injection, or why there is none."""


def get_fault_reports(record: Record) -> list[FaultReport]:
    history, reports = record.history, []
    job_exit = history.get_first(JobExit)
    attempts = [attempt for attempt in history.attempts if attempt.is_distributed] or history.attempts
    is_local = bool(attempts) and not attempts[0].is_distributed
    max_rounds = max((attempt.completed_rounds for attempt in attempts), default=None)
    progress = JobExtent(max_rounds, len(history.get_events(Saving)))
    for index, fault in enumerate(record.spec.faults):
        state, is_injected = history.faults[index], False
        if state.fire_time is None and index and history.faults[index - 1].fire_time is None:
            evidence = "it never fired, because faults fire in order and the previous one did not"
        elif state.fire_time is None and Trait.NEEDS_COLLECTIVE in fault.traits and is_local:
            evidence = "it never fired: the probe saw no distributed training"
        elif state.fire_time is None:
            evidence = f"it never fired: {fault.at.trigger.get_unfired_reason(progress)}"
        elif job_exit and state.fire_time > job_exit.t:
            evidence = "the job had already ended; fire it earlier"
        else:
            is_injected = bool(state.evidence)
            evidence = state.evidence or state.miss_reason or "no evidence was recorded"
        reports.append(FaultReport(kind=fault.kind, description=str(fault), landed=is_injected, evidence=evidence))
    return reports
