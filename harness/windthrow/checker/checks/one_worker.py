"""Compares a run without faults with the whole job on one worker, whose runs are stored in that run's record.

It detects sharding and preprocessing that differ between workers, which happen before the libraries see the rows.
An audit always adds such a run. Any other command does if the captured shards are suspect.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from windthrow.checker.analysis.quality import MetricComparison, get_training_loss
from windthrow.checker.analysis.rows import get_row_set
from windthrow.checker.analysis.spread import MAX_TWINS, MIN_TWINS, SpreadResult, classify_value
from windthrow.checker.checks.one_worker_outputs import CHECK_NAME, compare_deliverables
from windthrow.checker.codes import Code
from windthrow.checker.observation import Comparison, Numeric, Observation
from windthrow.checker.run import Run
from windthrow.node.probe.loss import select_loss
from windthrow.node.protocol.replay import ShardsSuspect
from windthrow.record.attempts import Training
from windthrow.record.reader import Record

_LOSS_FRACTION, _UNTRAINED_LOSS_FRACTION = 0.25, 0.05
"""A loss is material if it is worse by the larger of these. Sharding alone has cost a healthy training 23%."""
_METRIC_TOLERANCE_FACTOR = 2.5
_ROW_COUNT_TOLERANCE = 0.01
"""An engine drops rows to equalize the shards, and a split that is made in each shard rounds in each."""
_MAX_LOST_FRACTION = 0.15
_MAX_UNTRAINED_LOSS_RATIO = 1.1
_CORRELATION_LOSS = select_loss("custom")


class OneWorkerResult(NamedTuple):
    observations: Sequence[Observation] = ()
    skip_reason: str = ""
    """Why the check has no answer."""
    needs_another_run: bool = False
    has_failed: bool = False
    """The job did not start or finish on one worker."""


def needs_one_worker_run(record: Record) -> bool:
    return record.spec.cluster.workers > 1 and bool(record.history.get_first(ShardsSuspect))


def check_one_worker(run: Run) -> Iterator[Observation]:
    result = compare_with_one_worker(run)
    yield from result.observations
    if result.has_failed and needs_one_worker_run(run.record):
        yield Observation(Code.CHECKS_SKIPPED, actual=result.skip_reason, expected=CHECK_NAME)


def compare_with_one_worker(run: Run) -> OneWorkerResult:
    """Confirm each material difference against the spread of the one-worker runs."""
    records = run.record.one_worker_runs
    if not records:
        reason = run.record.metadata.get("one_worker_failure", "")
        return OneWorkerResult(skip_reason=reason, has_failed=bool(reason))
    if not Run(records[0]).has_succeeded:
        reason = records[0].metadata.get("judgement", {}).get("reason", "its record is incomplete")
        return OneWorkerResult(skip_reason=f"the job did not finish on one worker: {reason}", has_failed=True)
    controls = [control for control in map(Run, records) if control.has_succeeded]
    if lost_rows := list(_find_lost_rows(run, controls[0])):
        return OneWorkerResult(lost_rows)
    pairings = [
        {
            actual: expected
            for actual, expected in _pair_trainings(run, control, _get_loss_value)
            if _has_same_row_count(actual, expected)
        }
        for control in controls
    ]
    losses = {
        training: _compare_loss(training, [pairs[training] for pairs in pairings if training in pairs])
        for training in pairings[0]
    }
    comparable = [
        _observe(*loss).attribute_to(run, training)
        for training, loss in losses.items()
        if loss and _is_comparable(training, pairings[0][training])
    ]
    skip_reason = "the losses are not comparable" if len(comparable) < sum(map(bool, losses.values())) else ""
    if not losses:
        skip_reason = "no training ran on one rank with the same row count, parameters and rounds"
    metric = _compare_metric(run, controls) if losses else None
    candidates = [*comparable, _observe(*metric)] if metric else comparable
    results = [
        (observation, _classify(observation.comparison, len(controls)))
        for observation in (*candidates, *compare_deliverables(run, controls))
    ]
    if confirmed := [observation for observation, result in results if result is SpreadResult.OUTSIDE]:
        for observation in confirmed:
            observation.comparison = None  # the comparator has no twins to confirm it with
        return OneWorkerResult(confirmed)
    if any(result is SpreadResult.UNDECIDED for _, result in results):
        skip_reason = "one worker gave another result, but too few runs finished to rule out random variation"
        observation = Observation(Code.CHECKS_SKIPPED, actual=skip_reason, expected=CHECK_NAME)
        return OneWorkerResult([observation], skip_reason, len(controls) == len(records) < MAX_TWINS)
    return OneWorkerResult(skip_reason=skip_reason)


def _classify(comparison: Comparison | None, control_count: int) -> SpreadResult:
    if isinstance(comparison, Numeric):
        return classify_value(comparison.actual, comparison.expected, comparison.tolerance)
    return SpreadResult.UNDECIDED if comparison and control_count < MIN_TWINS else SpreadResult.OUTSIDE


def _observe(name: str, values: Numeric) -> Observation:
    expected = min(values.expected, key=lambda value: abs(value - values.actual))
    return Observation(
        Code.WORSE_THAN_ONE_WORKER,
        values,
        actual=values.actual,
        expected=expected,
        name=name,
        percentage=100 * abs(values.actual / expected - 1) if expected else None,
        run_count=len(values.expected),
    )


def _find_lost_rows(run: Run, control: Run) -> Iterator[Observation]:
    for training, counterpart in _pair_trainings(run, control, lambda training: training.last_attempt.row_count):
        actual, expected = (get_row_set(entry.last_attempt) for entry in (training, counterpart))
        if not (actual and expected) or actual.has_unread_features:
            continue
        line = training.last_attempt.fit_start.line
        if actual.count < (1 - _MAX_LOST_FRACTION) * expected.count:
            yield Observation(
                Code.FEWER_ROWS_THAN_ONE_WORKER, actual=actual.count, expected=expected.count, location=line
            )
        elif (fraction := actual.estimate_displaced_fraction(expected)) > _MAX_LOST_FRACTION:
            yield Observation(Code.SHARDS_OVERLAP, actual=round(100 * fraction), expected=0, location=line)


def _pair_trainings(
    run: Run, control: Run, get_key: Callable[[Training], float | None]
) -> Iterator[tuple[Training, Training]]:
    """Pair trainings with equal parameters in the order of their keys, since concurrent ones start in any order."""
    groups: dict[str, tuple[list[Training], list[Training]]] = defaultdict(lambda: ([], []))
    # A parameter may be derived from the shard, so a job's only training is paired whatever its parameters.
    has_one_training = len(run.history.trainings) == len(control.history.trainings) == 1
    for index, source in enumerate((run, control)):
        keys = {training: key for training in source.history.trainings if (key := get_key(training)) is not None}
        for training in sorted(keys, key=keys.__getitem__):
            groups["" if has_one_training else training.last_attempt.fit_start.params][index].append(training)
    for trainings, controls in groups.values():
        for actual, expected in zip(trainings, controls, strict=True) if len(trainings) == len(controls) else ():
            is_counterpart = (
                actual.target_rounds == expected.target_rounds and expected.last_attempt.fit_start.world == 1
            )
            if actual in run.final_trainings and actual.is_distributed and is_counterpart:
                yield actual, expected


def _get_loss_value(training: Training) -> float | None:
    return loss.value if (loss := get_training_loss(training)) else None


def _has_same_row_count(actual: Training, expected: Training) -> bool:
    row_counts = (training.last_attempt.row_count or math.nan for training in (actual, expected))
    return math.isclose(*row_counts, rel_tol=_ROW_COUNT_TOLERANCE, abs_tol=actual.last_attempt.fit_start.world)


def _compare_loss(training: Training, controls: Sequence[Training]) -> tuple[str, Numeric] | None:
    """Return the loss's name and values if it is materially worse than that of the first of `controls`."""
    rows, control_rows = (get_row_set(entry.last_attempt) for entry in (training, controls[0]))
    # The single-process reference compares trainings on identical rows.
    if rows and control_rows and rows.matches(control_rows) and not rows.has_unread_features:
        return None
    actual, *expected = filter(None, map(get_training_loss, (training, *controls)))
    tolerance = max(_LOSS_FRACTION * expected[0].value, _UNTRAINED_LOSS_FRACTION * expected[0].untrained_loss)
    values = Numeric(actual.value, [loss.value for loss in expected], tolerance)
    return (f"{actual.name} on its training rows", values) if actual.value > expected[0].value + tolerance else None


def _is_comparable(training: Training, control: Training) -> bool:
    """Return False if fewer rounds, other labels or the loss's definition can explain a higher loss of `training`."""
    actual, expected = filter(None, map(get_training_loss, (training, control)))
    return (
        training.last_attempt.completed_rounds >= control.last_attempt.completed_rounds
        # A correlation within each shard is not an estimate of the correlation over all rows.
        and actual.name == expected.name != _CORRELATION_LOSS
        # On the same labels, one constant for each shard fits at least as well as one for all rows.
        and actual.untrained_loss <= _MAX_UNTRAINED_LOSS_RATIO * expected.untrained_loss
    )


def _compare_metric(run: Run, controls: Sequence[Run]) -> tuple[str, Numeric] | None:
    metric, expected = run.spec.workload.quality, [control.metric for control in controls if control.metric is not None]
    if not (metric and run.metric is not None and expected):
        return None
    comparison = MetricComparison(metric, run.metric, expected[0])
    tolerance = _METRIC_TOLERANCE_FACTOR * comparison.min_tolerance
    is_material = comparison.regression > tolerance and comparison.is_worse_by(metric.tolerance or "0")
    return ("`metric`", Numeric(run.metric, expected, tolerance)) if is_material else None
