"""Fires each fault once, in scenario order."""

from dataclasses import replace

from windthrow.faults.base import Process, Progress
from windthrow.node.protocol.reports import Connect, Saving
from windthrow.record.attempts import Attempt
from windthrow.runner.scheduler.state import ActiveFault, BarrierKey, State, StepContext
from windthrow.runner.scheduler.triggering import LOCAL_REPORTS, find_attempt, get_next_at, is_targeted


def fire_at_barrier(context: StepContext, key: BarrierKey) -> None:
    """Fire the next group of faults, whose ranks have arrived at `key`."""
    state, reports = context.state, context.state.holds[key].reports
    if attempt := key.attempt:
        progress = Progress(attempt.first_round if key.round is None else key.round)
        _fire_next(state, _get_ranks(attempt), [attempt], progress)
    elif isinstance(report := reports[0], LOCAL_REPORTS):
        attempt = find_attempt(report, context.history)
        attempts = [attempt] if attempt and attempt.is_running else []
        size = report.size if isinstance(report, Saving) else 0
        next_round = attempts[0].completed_rounds if attempts else None
        progress = Progress(next_round, {}, Process(report.node, report.pid), size)
        _fire_next(state, _get_ranks(attempt) if attempt else {}, attempts, progress)
    else:
        connects = {event.rank: event for event in reports if isinstance(event, Connect) and event.rank is not None}
        ranks = {rank: Process(event.node, event.pid) for rank, event in connects.items()}
        ports = {rank: event.port for rank, event in connects.items() if event.port}
        _fire_next(state, ranks, [], Progress(ports=ports))


def fire_if_due(context: StepContext) -> None:
    state, at = context.state, get_next_at(context.state)
    if not at or state.is_injecting or not at.trigger.is_due(state.now - state.previous_fault_at, state.seen_texts):
        return
    attempts = [attempt for attempt in context.history.attempts if attempt.is_distributed and attempt.is_running]
    target = next((attempt for attempt in attempts if is_targeted(at, attempt, context.history)), None)
    if target is None and not (at.training or at.attempt):
        _fire_next(state, {}, attempts, Progress())
    # Otherwise the fault waits for its target attempt, and for each of that attempt's ranks to report.
    elif target and len(target.fits) == target.fit_start.world:
        _fire_next(state, _get_ranks(target), attempts, Progress(target.completed_rounds))


def _fire_next(state: State, ranks: dict[int, Process], attempts: list[Attempt], progress: Progress) -> None:
    """Activate the next group of faults. Every existing hold is theirs, and ends once they are injected."""
    group, *later_groups = state.unfired_groups
    state.unfired_groups, state.seen_texts = tuple(later_groups), frozenset()
    state.active_faults |= dict.fromkeys(group, ActiveFault(ranks, tuple(attempts), progress))
    state.passed_keys |= {key for key, hold in state.holds.items() if not hold.has_fired}
    state.holds = {key: replace(hold, has_fired=True) for key, hold in state.holds.items()}


def _get_ranks(attempt: Attempt) -> dict[int, Process]:
    return {fit.start.rank: Process(fit.node, fit.start.pid) for fit in attempt.fits if fit.start.rank is not None}
