"""The scheduler's transition function."""

from windthrow.node.protocol import events
from windthrow.node.protocol.message import Event
from windthrow.node.protocol.reports import FitEnd, Report
from windthrow.record.history import END_EVENTS, PROGRESS_EVENTS, History
from windthrow.runner.scheduler import clock, evidence, firing, holds, retries
from windthrow.runner.scheduler.actions import Action, StartJob
from windthrow.runner.scheduler.state import Arrival, RetryStage, State, StepContext


def apply_event(state: State, history: History, event: Event, now: float) -> tuple[State, list[Action]]:
    """Return the next state and its actions. `history` already contains `event`; no argument is mutated."""
    context = StepContext(state.copy(), history)
    if state.is_holding:
        context.state.held_seconds += now - state.now
    context.state.now = now
    _update_state(context, event)
    if context.state.retry:
        retries.discard_holds(context)
    # Faults advance before gates open, so that a fault with an outstanding action keeps the ranks held.
    holds.admit_arrivals(context)
    if isinstance(event, events.Tick | events.TextSeen):
        firing.fire_if_due(context)
    evidence.advance_faults(context)
    holds.release_holds(context)
    retries.advance_retry(context)
    clock.skip_wait_if_safe(context)
    if isinstance(event, events.Tick):
        clock.sample_if_due(context)
    clock.abort_if_due(context, event)
    return context.state, context.actions


def _update_state(context: StepContext, event: Event) -> None:
    state, history = context.state, context.history
    # No stall sample is needed while probes report progress.
    if isinstance(event, PROGRESS_EVENTS) and state.next_sample_at is not None:
        clock.schedule_sample(state)
    match event:
        case FitEnd():
            state.attempt_broke |= event.how != "returned"
            if attempt := history.attempt_by_fit.get(event.fit):
                holds.cancel_holds(context, attempt)
                evidence.require_evidence(state, attempt)
            if event.gate:
                state.held_at_fit_end += (Arrival(event, state.now),)
        case Report(gate=int()):
            state.arrivals += (Arrival(event, state.now),)
        case events.NodeDown():
            for attempt in history.attempts:
                if any(fit.node == event.node and fit.end and fit.end.t == event.t for fit in attempt.fits):
                    holds.cancel_holds(context, attempt)
                    evidence.require_evidence(state, attempt)
        case events.JobFailed():
            for attempt in history.attempts:
                if any(fit.end and fit.end.t == event.t for fit in attempt.fits):
                    evidence.require_evidence(state, attempt)
            state.retry, state.retries_left = RetryStage.FAILED, state.retries_left - 1
        case events.EngineStopped():
            state.retry = RetryStage.STOPPED
        case events.EngineStarted() if not state.is_job_over:
            state.retry, state.seen_texts = None, frozenset()
            context.actions.append(StartJob())
        case events.TextSeen():
            state.seen_texts |= {event.text}
        case events.FaultEvent():
            evidence.handle_fault_event(context, event)
        case events.StallSample():
            clock.schedule_sample(state)
        case events.WaitStarted():
            state.pending_wait = event
        case events.TwinTopology():
            state.twin_is_distributed = event.is_distributed
        case events.TwinTiming():
            state.twin_timing = event
        case _ if isinstance(event, END_EVENTS):
            state.is_job_over = True
