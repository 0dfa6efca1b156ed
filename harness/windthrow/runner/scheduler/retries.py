"""Reruns a failed job on a restarted engine, as a batch system would. A node lost without `replace_after` stays lost.

    FAILED -> STOPPING -> STOPPED -> STARTING -> the job runs

Meanwhile the clocks pause, due faults wait for the next run, and held ranks stay blocked until they are killed.
"""

from windthrow.engines.services import HEAD
from windthrow.faults.base import Trait
from windthrow.node.protocol import events
from windthrow.node.protocol.message import Event
from windthrow.record.history import History
from windthrow.runner.scheduler import evidence
from windthrow.runner.scheduler.actions import RecordEvent, StartEngine, StopEngine
from windthrow.runner.scheduler.state import RetryStage, State, StepContext


def revise_event(state: State, event: Event) -> Event | None:
    """Return the event to record for `event`, if any. A node reports every exit as `JobExit`, final or not."""
    if isinstance(event, events.JobFinalized):
        return None if state.is_job_over else events.JobExit(event.status).set_node(event.node).set_time(event.t)
    if not isinstance(event, events.JobExit) or state.is_job_over:
        return event
    if state.retry:
        return None  # the head was lost after its job had ended
    unfired_indexes = {index for group in state.unfired_groups for index in group}
    fired_traits = {*fault.traits for index, fault in enumerate(state.faults) if index not in unfired_indexes}
    if event.status == 0 or not state.retries_left or (state.retry_needs_head and Trait.REMOVES_HEAD in fired_traits):
        return event
    return events.JobFailed(event.status).set_node(event.node).set_time(event.t)


def discard_holds(context: StepContext) -> None:
    """Drop all holds and leave their gates closed, so that no rank trains after its job has died."""
    state = context.state
    for hold in state.holds.values():
        context.actions.append(RecordEvent(events.Released(round(state.now - hold.start_time, 4), len(hold.reports))))
    state.arrivals, state.holds, state.passed_keys, state.held_at_fit_end = (), {}, frozenset(), ()


def advance_retry(context: StepContext) -> None:
    state = context.state
    if state.is_job_over or state.is_injecting or evidence.has_pending_reply(state):
        return
    if state.retry is RetryStage.FAILED:
        state.retry = RetryStage.STOPPING
        context.actions.append(StopEngine())
    # Wait until every pending node loss and replacement has happened.
    elif state.retry is RetryStage.STOPPED and not state.follow_up_count:
        state.retry = RetryStage.STARTING
        has_faults = any(Trait.ENDS_PROCESSES not in state.faults[index].traits for index in state.active_faults)
        is_lost = state.retry_needs_head and _is_head_lost(context.history)
        context.actions.append(RecordEvent(events.JobExit(None).set_node(HEAD)) if is_lost else StartEngine(has_faults))


def _is_head_lost(history: History) -> bool:
    changes = (*history.get_events(events.NodeUp), *history.get_events(events.NodeDown))
    head_changes = [event for event in changes if event.node == HEAD]
    return isinstance(max(head_changes, key=lambda event: event.t, default=None), events.NodeDown)
