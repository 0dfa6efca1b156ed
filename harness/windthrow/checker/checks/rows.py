"""Checks the rows and workers of each round. Unexpected rows are `wrong`; missing rows alone are `degraded`."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from windthrow.checker.analysis.rows import RowSet, get_row_set
from windthrow.checker.codes import Code
from windthrow.checker.comparator import count_required_twins
from windthrow.checker.observation import Categorical, Comparison, Exact, Numeric, Observation
from windthrow.checker.run import Run
from windthrow.record.attempts import Attempt, Training
from windthrow.record.results import get_main_trainings

_SAMPLING_ERROR = 0.15
"""The precision of a fraction of rows, which is estimated from a sample."""


def check_row_content(run: Run) -> Iterator[Observation]:
    for training in run.changed_trainings:
        for attempt, round_count in training.count_retained_rounds():
            actual = get_row_set(attempt)
            expected = list(filter(None, map(get_row_set, run.get_row_controls(training, attempt))))
            if not (actual and expected) or any(map(actual.matches, expected)):
                continue
            first_round, difference = attempt.first_round or 0, actual.compare(expected[0])
            has_same_features = actual.features is not None and actual.features == expected[0].features
            is_random = run.has_random_rows or not all(map(expected[0].matches, expected))
            for comparison in (_compare_random_rows if is_random else _compare_fixed_rows)(actual, expected):
                yield Observation(
                    Code.ROWS_CHANGED,
                    comparison,
                    actual=actual.count,
                    expected=expected[0].count,
                    first_round=first_round,
                    last_round=first_round + round_count - 1,
                    has_other_labels=has_same_features and actual.count == expected[0].count,
                    repeated=difference.repeated,
                    unexpected=difference.unexpected,
                    missing=difference.missing,
                ).attribute_to(run, training)


def _compare_fixed_rows(actual: RowSet, expected: Sequence[RowSet]) -> Iterator[Comparison]:
    control, difference = expected[0], actual.compare(expected[0])
    if actual.count >= control.count or difference.repeated or difference.unexpected:
        # A job that selects one of a few folds at random also has the same row count with different rows.
        may_be_fold = actual.count == control.count and difference.unexpected and actual.features != control.features
        yield (Categorical if may_be_fold else Exact)(actual, [control])


def _compare_random_rows(actual: RowSet, expected: Sequence[RowSet]) -> Iterator[Comparison]:
    def measure_unexpected(rows: RowSet) -> float:
        fractions = [rows.compare(control).unexpected for control in expected if control is not rows]
        return statistics.fmean(fractions or [1])

    counts = [rows.count for rows in expected]
    yield Numeric(max(actual.count, *counts), counts, tolerance=actual.count**0.5)
    yield Numeric(actual.distinct_fraction, [rows.distinct_fraction for rows in expected], _SAMPLING_ERROR)
    yield Numeric(measure_unexpected(actual), [measure_unexpected(rows) for rows in expected], _SAMPLING_ERROR)


def check_worker_and_row_counts(run: Run) -> Iterator[Observation]:
    """Check that no round had fewer workers or rows than its training began with, or than the twins had."""
    for training in get_main_trainings(run.history):
        has_constant_size = len({attempt.fit_start.world for attempt in training.attempts}) == 1
        if not (training.last_attempt.completing_fit and training.digest in run.twin_digests and has_constant_size):
            yield from _check_counts(run, training)


def _check_counts(run: Run, training: Training) -> Iterator[Observation]:
    first_attempt, counterparts = training.attempts[0], run.get_counterparts(training)
    controls = [control.attempts[0] for control in counterparts if control.is_distributed == training.is_distributed]
    worker_count = max(first_attempt.fit_start.world, min((control.fit_start.world for control in controls), default=0))
    row_count = max(first_attempt.row_count or 0, min((control.row_count or 0 for control in controls), default=0))
    reduced_rounds: Counter[tuple[int, int]] = Counter()
    row_shortfalls = []
    for attempt, round_count in training.count_retained_rounds():
        if shortfall := _find_row_shortfall(run, training, attempt):
            row_shortfalls.append(shortfall)
        if shortfall or attempt.fit_start.world < worker_count:
            reduced_rounds[attempt.fit_start.world, attempt.row_count or 0] += round_count
    if reduced_rounds:
        yield Observation(
            Code.FEWER_ROWS if row_shortfalls else Code.FEWER_WORKERS,
            None if any(workers < worker_count for workers, _ in reduced_rounds) else row_shortfalls[0],
            template="reduced_training",
            actual=[{"rounds": count, "workers": key[0], "rows": key[1]} for key, count in reduced_rounds.items()],
            expected={"rounds": training.last_attempt.completed_rounds, "workers": worker_count, "rows": row_count},
            metrics=run.metric_comparison,
        ).attribute_to(run, training)


def _find_row_shortfall(run: Run, training: Training, attempt: Attempt) -> Numeric | None:
    controls = run.get_row_controls(training, attempt)
    counts = [control.row_count for control in controls if control.row_count is not None]
    is_comparable = training.restart_count or attempt.fit_start.data
    if not is_comparable or attempt.row_count is None or attempt.row_count >= min(counts, default=0):
        return None
    # Splitting rows evenly drops a remainder, which depends on the number of ranks.
    remainder = max([2, *(control.fit_start.world for control in controls)]) - 1
    comparison = Numeric(attempt.row_count, counts, remainder, step=run.has_random_rows)
    return None if count_required_twins(run, comparison) is None else comparison
