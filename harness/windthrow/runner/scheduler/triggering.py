"""Decides whether a probe at a gate triggers the next fault.

A fault fires in the first distributed training that reaches its trigger, or in a local fit if the twin has none.
"""

from collections import Counter

from windthrow.faults.base import Trait
from windthrow.faults.triggers.at import At
from windthrow.node.protocol.reports import Connect, Predicted, Report, Saving
from windthrow.record.attempts import Attempt, Training
from windthrow.record.history import History
from windthrow.runner.scheduler.state import State

LOCAL_REPORTS = (Saving, Predicted)
"""A process reaches these trigger points without synchronizing with any other."""


def get_next_at(state: State) -> At | None:
    is_job_running = not (state.is_job_over or state.retry)
    return state.faults[state.unfired_groups[0][0]].effective_at if state.unfired_groups and is_job_running else None


def is_triggered(state: State, history: History, report: Report) -> bool | None:
    """Return None for a single-process fit until the twin shows whether the job has a distributed training."""
    at = get_next_at(state)
    if not (at and at.trigger.matches_report(report)):
        return False
    attempt = find_attempt(report, history)
    if isinstance(report, Saving):
        return _is_save_targeted(at, attempt, history) and _count_saves(at, report, history) >= at.trigger.skip_count
    if not (attempt or isinstance(report, Connect)) or not is_targeted(at, attempt, history):
        return False
    if not attempt or attempt.is_distributed:
        return True
    needs_collective = any(Trait.NEEDS_COLLECTIVE in state.faults[index].traits for index in state.unfired_groups[0])
    if needs_collective or state.twin_is_distributed or any(attempt.is_distributed for attempt in history.attempts):
        return False
    return None if state.twin_is_distributed is None else True


def find_attempt(report: Report, history: History) -> Attempt | None:
    """Return the attempt of `report`. For a save outside any, the latest; for a prediction, the latest finished."""
    fit_attempt, is_save = history.attempt_by_fit.get(report.fit), isinstance(report, Saving)
    if not isinstance(report, LOCAL_REPORTS) or (fit_attempt and fit_attempt.is_distributed and is_save):
        return fit_attempt
    latest_attempt = None
    for attempt in (attempt for attempt in reversed(history.attempts) if attempt.start_time <= report.t):
        if is_save or attempt.completing_fit or (attempt.is_open_loop and attempt is not fit_attempt):
            if attempt.is_distributed:
                return attempt
            latest_attempt = latest_attempt or attempt
    return fit_attempt if fit_attempt and is_save else latest_attempt


def is_targeted(at: At, attempt: Attempt | None, history: History) -> bool:
    """Return whether `at.training` and `at.attempt` select `attempt`. None is an attempt that is still connecting."""
    if not (at.training or at.attempt):
        return True
    numbers: dict[Training, int] = {}
    training_number, attempt_number = 1, 1
    is_distributed = not attempt or attempt.is_distributed
    for training in (training for training in history.trainings if training.is_distributed == is_distributed):
        # A training that a later run of the job repeats keeps its number.
        numbers[training] = numbers[training.repeated_training] if training.repeated_training else training_number
        training_number += not training.repeated_training
    for training, number in numbers.items():
        if attempt in training.attempts:
            training_number, attempt_number = number, training.attempts.index(attempt) + 1
        elif attempt is None and training.is_unfinished and not training.last_attempt.is_running:
            training_number, attempt_number = number, len(training.attempts) + 1
    return at.training in (None, training_number) and at.attempt in (None, attempt_number)


def _is_save_targeted(at: At, attempt: Attempt | None, history: History) -> bool:
    """A save that precedes every training belongs to none."""
    return is_targeted(at, attempt, history) if attempt else not (at.training or at.attempt)


def _count_saves(at: At, report: Saving, history: History) -> int:
    saves = history.get_events(Saving)
    save_count = next(index for index in reversed(range(len(saves))) if saves[index] is report)
    if not (at.training or at.attempt):
        return save_count
    counts = Counter(find_attempt(save, history) for save in saves[:save_count])
    return sum(count for attempt, count in counts.items() if _is_save_targeted(at, attempt, history))
