"""Holds ranks at a trigger point until the fault is injected, and at a fit's end until its evidence is polled."""

from dataclasses import replace

from windthrow.node.protocol.events import Released
from windthrow.node.protocol.reports import Arrive, Connect, Report
from windthrow.record.attempts import Attempt
from windthrow.runner.scheduler import evidence, firing, triggering
from windthrow.runner.scheduler.actions import OpenGate, RecordEvent
from windthrow.runner.scheduler.state import Arrival, BarrierKey, Hold, StepContext

BARRIER_TIMEOUT = 120
"""How long ranks wait for a peer that does not arrive."""
TWIN_TIMEOUT = 400
"""If the twin has started no distributed training by then, the job is assumed to have none."""
HOLD_TIMEOUT = 600
"""The upper bound on any hold, whatever the state of the faults."""


def admit_arrivals(context: StepContext) -> None:
    """Add each probe at a gate to the next fault's hold, or release it. A full hold fires its faults."""
    state = context.state
    arrivals, state.arrivals = state.arrivals, ()
    for arrival in arrivals:
        report, is_overdue = arrival.report, state.now - arrival.start_time >= HOLD_TIMEOUT
        key = _get_barrier_key(context, report)
        # The next fault cannot fire while one is being injected, so a rank must not pass its trigger point.
        must_wait = state.is_injecting and triggering.get_next_at(state) and key not in state.passed_keys
        is_triggered = _is_triggered(context, key, report) if key and not must_wait else False
        if is_triggered is None and state.now - arrival.start_time >= TWIN_TIMEOUT:
            state.twin_is_distributed, is_triggered = False, True
        if (must_wait or is_triggered is None) and not is_overdue:
            state.arrivals += (arrival,)
        elif key and is_triggered:
            _join_hold(context, key, arrival)
        else:
            state.passed_keys |= {key} if key and not isinstance(report, triggering.LOCAL_REPORTS) else set()
            _open_gate(context, report)


def cancel_holds(context: StepContext, attempt: Attempt) -> None:
    """End the unfired holds of `attempt`. One of its ranks has exited, so they can never fill."""
    state = context.state
    for key in [key for key, hold in state.holds.items() if key.collective is attempt and not hold.has_fired]:
        _end_hold(context, key)
    # The next collective may have the same name, and be a fault's target.
    collectives = attempt, attempt.fit_start.group
    state.passed_keys = frozenset(key for key in state.passed_keys if key.collective not in collectives)


def release_holds(context: StepContext) -> None:
    state = context.state
    for key, hold in list(state.holds.items()):
        held_seconds = state.now - hold.start_time
        can_release = not state.is_injecting if hold.has_fired else state.is_job_over or held_seconds >= BARRIER_TIMEOUT
        if can_release or held_seconds >= HOLD_TIMEOUT:
            _end_hold(context, key)
    arrivals, state.held_at_fit_end = state.held_at_fit_end, ()
    for arrival in arrivals:
        if (state.is_injecting or evidence.has_pending_reply(state)) and state.now - arrival.start_time < HOLD_TIMEOUT:
            state.held_at_fit_end += (arrival,)
        else:
            _open_gate(context, arrival.report)


def _get_barrier_key(context: StepContext, report: Report) -> BarrierKey | None:
    """Return None for a fit that started after the job's end, and so is in no attempt."""
    if isinstance(report, triggering.LOCAL_REPORTS):
        return BarrierKey(f"gate {report.gate} on {report.node}", None)
    collective = report.group if isinstance(report, Connect) else context.history.attempt_by_fit.get(report.fit)
    return BarrierKey(collective, report.round if isinstance(report, Arrive) else None) if collective else None


def _is_triggered(context: StepContext, key: BarrierKey, report: Report) -> bool | None:
    """Return whether `report` must join a hold at `key`, or None if that is not yet known."""
    if key in context.state.holds:
        return True
    if key in context.state.passed_keys or (key.attempt and not key.attempt.is_running):
        return False
    return triggering.is_triggered(context.state, context.history, report)


def _count_expected_ranks(attempt: Attempt | None, report: Report) -> int:
    if attempt:
        return attempt.fit_start.world
    # XGBoost reports 1, as its world size is unknown before it connects. One suffices: no peer connects without it.
    return report.world if isinstance(report, Connect) else 1


def _join_hold(context: StepContext, key: BarrierKey, arrival: Arrival) -> None:
    """Add `arrival` to the hold at `key`. The first arrival creates it."""
    state, report = context.state, arrival.report
    if key not in state.holds and (at := triggering.get_next_at(state)):
        state.holds[key] = Hold(arrival.start_time, _count_expected_ranks(key.attempt, report), blocks_ranks=at.hold)
    hold = state.holds[key] = replace(state.holds[key], reports=(*state.holds[key].reports, report))
    if not hold.blocks_ranks:
        _open_gate(context, report)
    # A non-blocking hold only needs to know the ranks' processes.
    has_all_ranks = not key.attempt or len(key.attempt.fits) == hold.expected_count
    is_full = len(hold.reports) >= hold.expected_count or (not hold.blocks_ranks and has_all_ranks)
    if is_full and not hold.has_fired and triggering.get_next_at(state):
        firing.fire_at_barrier(context, key)


def _end_hold(context: StepContext, key: BarrierKey) -> None:
    state = context.state
    hold = state.holds.pop(key)
    if not hold.has_fired:
        state.passed_keys |= {key}
    context.actions.append(RecordEvent(Released(round(state.now - hold.start_time, 4), len(hold.reports))))
    if hold.blocks_ranks:
        for report in hold.reports:
            _open_gate(context, report)


def _open_gate(context: StepContext, report: Report) -> None:
    assert report.gate is not None
    context.actions.append(OpenGate(report.node, report.gate))
