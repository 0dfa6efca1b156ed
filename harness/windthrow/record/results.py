"""Selects the trainings whose models are a job's results."""

from collections import Counter
from collections.abc import Iterable, Sequence

from windthrow.record.attempts import Attempt, Training
from windthrow.record.history import History


def get_main_trainings(history: History) -> list[Training]:
    """Return the distributed trainings, or all if there are none, except those that the job stopped or repeated."""
    return [training for training in _get_candidates(history) if not training.is_superseded]


def _get_candidates(history: History) -> list[Training]:
    trainings = [training for training in history.trainings if not training.stopped_by_job]
    return [training for training in trainings if training.is_distributed] or trainings


def get_final_trainings(history: History, twin_trainings: Sequence[Training] = ()) -> list[Training]:
    """Return the finished main trainings, except warm-ups that a later training continued."""
    trainings = _get_candidates(history)
    attempts = sorted([*training.attempts for training in trainings], key=lambda attempt: attempt.start_time)
    latest_starts = {(attempt.fit_start.params, attempt.first_round): attempt.start_time for attempt in attempts}

    def was_continued(attempt: Attempt) -> bool:
        return latest_starts.get((attempt.fit_start.params, attempt.completed_rounds), 0) >= attempt.last_active_time

    finished = [training for training in trainings if not training.is_unfinished]
    candidates = [training for training in finished if not was_continued(training.last_attempt)]
    if twin_trainings and history.job_run_count > 1:
        return _select_across_runs(candidates, history.job_run_count, twin_trainings)
    return [training for training in candidates if not training.is_superseded]


def _select_across_runs(candidates: list[Training], last_run: int, expected: Sequence[Training]) -> list[Training]:
    """Return the trainings of `last_run`, and as many from earlier runs as it takes to match `expected`.

    `is_superseded` is not enough: a job may draw new parameters in each run, or train many models that differ by seed.
    """
    selected = {training for training in candidates if training.last_attempt.job_run == last_run}
    digests, twin_digests = get_digests(selected), get_digests(expected)
    expected_counts = Counter(training.last_attempt.fit_start.params for training in expected)
    actual_counts = Counter(training.last_attempt.fit_start.params for training in selected)
    fallbacks = [training for training in reversed(candidates) if training not in selected]
    fallbacks.sort(key=lambda training: (training.is_superseded, training.digest not in twin_digests))
    for training in fallbacks:
        params = training.last_attempt.fit_start.params
        expected_count = expected_counts[params]
        is_missing = actual_counts[params] < expected_count if expected_count else len(selected) < len(expected)
        if is_missing and not (training.is_superseded and training.digest in digests):
            selected.add(training)
            digests.add(training.digest)
            actual_counts[params] += 1
    return [training for training in candidates if training in selected]


def get_digests(trainings: Iterable[Training]) -> set[str | None]:
    """Return the digests of the models that `trainings` ended with. None is a model that could not be read."""
    return {training.digest for training in trainings if training.last_attempt.completing_fit}
