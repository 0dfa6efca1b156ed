"""Checks how many rounds each model has, and which of them early stopping chose."""

from collections import defaultdict
from collections.abc import Iterator

from windthrow.checker.codes import Code
from windthrow.checker.observation import Categorical, Comparison, Exact, Numeric, Observation
from windthrow.checker.run import Run
from windthrow.record.attempts import Attempt, Training


def check_round_count(run: Run) -> Iterator[Observation]:
    """Compare each model's round count with its training's original plan, and with the twins'."""
    final_trainings = set(run.final_trainings)
    twin_counts = [_get_counts_by_parameters(run, twin) for twin in run.twins]
    for training in run.history.trainings:
        is_result = training in final_trainings or (training.restart_count and not training.is_distributed)
        has_ended = training.last_attempt.completing_fit or training.last_attempt.is_open_loop
        if is_result and has_ended and training.digest not in run.twin_digests:
            actual, expected = _count_rounds(training), _get_expected_counts(run, training, twin_counts)
            if expected and actual not in expected and not _are_lost_rounds_empty(training, min(expected) - actual):
                yield _observe_round_count(run, training, expected).attribute_to(run, training)


def _count_rounds(training: Training) -> int:
    attempt = training.last_attempt
    return attempt.completing_fit.fit.completed_rounds if attempt.completing_fit else attempt.completed_rounds


def _count_max_rounds(run: Run) -> int:
    return max(map(_count_rounds, run.final_trainings), default=0)


def _get_counts_by_parameters(run: Run, twin: Run) -> dict[str, set[int]]:
    """Return the round counts of `twin`'s models, or none if early stopping may have decided them."""
    counts: dict[str, set[int]] = defaultdict(set)
    attempts = [training.last_attempt for training in twin.history.trainings]
    attempts += [entry.last_attempt for entry in run.history.trainings if entry.last_attempt.fit_start.early_stopping]
    if not any(attempt.stopped_early for attempt in attempts if attempt.fit_start.call != "cv"):
        for training in twin.final_trainings:
            counts[training.last_attempt.fit_start.params].add(_count_rounds(training))
    return counts


def _get_expected_counts(run: Run, training: Training, twin_counts: list[dict[str, set[int]]]) -> list[int]:
    """Return each twin's round count, and the count that `training` planned before any fault, where known."""
    first_attempt, attempt, actual = training.attempts[0], training.last_attempt, _count_rounds(training)
    counterparts = run.get_counterparts(training)
    candidates = (counts[attempt.fit_start.params] or counts[first_attempt.fit_start.params] for counts in twin_counts)
    expected = [min(counts, key=lambda count: abs(count - actual)) for counts in candidates if counts]
    has_changed_parameters = training.restart_count and attempt.fit_start.params != first_attempt.fit_start.params
    if has_changed_parameters and not (expected or attempt.first_round):
        expected = [_count_rounds(control) for control in counterparts if not control.last_attempt.stopped_early]
    has_deviated = training.restart_count or attempt.first_round or attempt.stopped_early
    is_search_trial = len(run.final_trainings) > 1 and not has_deviated
    if is_search_trial or (expected and run.is_fault_free(attempt) and not attempt.stopped_early):
        return []
    # A job may split its rounds over several calls, so one call's plan may not be the model's.
    is_complete_plan = all(control.attempts[0].first_round == first_attempt.first_round for control in counterparts)
    if training.restart_count and training.target_rounds is not None and (is_complete_plan or not expected):
        may_have_stopped = not expected and attempt.stopped_early and actual <= training.target_rounds
        if not may_have_stopped:
            expected.append(training.target_rounds)
    return expected


def _are_lost_rounds_empty(training: Training, lost_count: int) -> bool:
    """Return True if rounds without trees, which LightGBM drops from its model, explain `lost_count`."""
    *prior_attempts, last_attempt = training.attempts
    dropped_count = sum(attempt.rounds_without_trees for attempt in prior_attempts)
    trained_count = last_attempt.completed_rounds - (last_attempt.first_round or 0)
    has_converged = last_attempt.rounds_without_trees >= max(trained_count, 1)
    return lost_count > 0 and (lost_count <= dropped_count or has_converged)


def _observe_round_count(run: Run, training: Training, expected: list[int]) -> Observation:
    last_attempt, actual = training.last_attempt, _count_rounds(training)
    nearest_count = min(expected, key=lambda count: abs(count - actual))
    comparison: Comparison = Numeric(actual, expected, step=1)
    if len(set(expected)) == 1:
        # A training that restarts from round 0 may choose its round count again, as by cross-validation.
        may_choose_again = not (last_attempt.first_round or last_attempt.stopped_early) and any(
            attempt.fit_start.call == "cv" or attempt.fit_start.early_stopping or not attempt.is_distributed
            for attempt in run.history.attempts
        )
        comparison = (Categorical if may_choose_again else Exact)(actual, expected)
    is_open_ended = last_attempt.stopped_early or actual == training.target_rounds or last_attempt.target_rounds is None
    return Observation(
        Code.ROUNDS_LOST if actual < nearest_count else Code.ROUNDS_ADDED,
        comparison,
        template="round_count",
        actual=actual,
        expected=nearest_count,
        measure_progress=_count_max_rounds if actual < nearest_count and is_open_ended else None,
        has_returned_early=last_attempt.stopped_early and actual < nearest_count,
        start_round=last_attempt.first_round,
        requested_rounds=None if last_attempt.target_rounds is None else last_attempt.fit_start.planned,
    )


def check_best_iteration(run: Run) -> Iterator[Observation]:
    """Check that a resume did not lose the best round, which early stopping stores outside the model."""
    for training in run.changed_trainings:
        trainings = [training, *run.get_counterparts(training)]
        if len(trainings) == 1 or not any(entry.last_attempt.fit_start.early_stopping for entry in trainings):
            continue
        actual, *expected = map(_get_best_round, trainings)
        if actual is None or expected[0] is None:
            continue
        trees, *twin_trees = (_get_trees(entry.last_attempt)[: min(actual, expected[0])] for entry in trainings)
        if trees and all(control_trees == trees for control_trees in twin_trees):
            comparison, start_round = Exact(actual, expected), training.last_attempt.first_round
            yield Observation(
                Code.BEST_ITERATION_CHANGED, comparison, actual=actual, expected=expected[0], start_round=start_round
            ).attribute_to(run, training)


def check_early_stopping(run: Run) -> Iterator[Observation]:
    for training in run.history.current_trainings:
        if (rank := training.last_attempt.completing_fit) and rank.end.is_stop_premature:
            yield Observation(
                Code.STOPPED_PREMATURELY, actual=rank.fit.completed_rounds, location=rank.fit.start.line
            ).attribute_to(run, training)


def _get_best_round(training: Training) -> int | None:
    """Return None if the ranks disagree, as they may when each validates on its own rows."""
    ends = [rank.end for rank in training.last_attempt.ended_fits if rank.end.how == "returned"]
    best_rounds = {end.result.best or end.result.rounds for end in ends if end.result}
    return best_rounds.pop() if len(best_rounds) == len({str(end.scores) for end in ends}) == 1 else None


def _get_trees(attempt: Attempt) -> list[str]:
    return (attempt.completing_fit.end.trees or []) if attempt.completing_fit else []
