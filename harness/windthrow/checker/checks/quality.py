"""Checks the job's metric and each model's loss on its training rows.

These catch what provenance cannot show, such as a collective that sums wrongly.
"""

import math
from collections.abc import Iterator

from windthrow.checker.analysis.quality import MetricComparison, get_loss_key, get_loss_tolerance, get_training_loss
from windthrow.checker.codes import Code
from windthrow.checker.observation import Numeric, Observation
from windthrow.checker.run import ControlKind, Run
from windthrow.node.protocol.events import VerifyExit
from windthrow.record.attempts import Training
from windthrow.record.results import get_digests

_DEFAULT_TOLERANCE = "10%"
"""For a metric that is compared with another job's, or without provenance."""
"""Another random seed may change a loss by the larger of these fractions."""


def check_metric(run: Run) -> Iterator[Observation]:
    if run.metric is not None and not math.isfinite(run.metric):
        yield Observation(Code.METRIC_NOT_FINITE, actual=run.metric)
    if not (final_metrics := run.metric_comparison):
        return
    if final_metrics.metric.tolerance or not (run.twins and run.has_provenance):
        tolerance = final_metrics.metric.tolerance or _DEFAULT_TOLERANCE
        if final_metrics.is_worse_by(tolerance):
            yield _observe_metric(final_metrics, None, tolerance)
        return
    is_spread_measured = _is_metric_spread_measured(run)
    for actual, *expected in _align_metrics(run):
        metrics = MetricComparison(final_metrics.metric, actual, expected[0])
        margin = metrics.min_tolerance if is_spread_measured else metrics.reseeding_tolerance
        yield _observe_metric(metrics, Numeric(actual, expected, margin), None)


def _observe_metric(metrics: MetricComparison, comparison: Numeric | None, tolerance: str | None) -> Observation:
    return Observation(
        Code.QUALITY_WORSE if metrics.regression > 0 else Code.QUALITY_TOO_GOOD,
        comparison,
        template="metric_differs",
        actual=metrics.actual,
        expected=metrics.expected,
        follows_model=True,
        metrics=metrics,
        tolerance=tolerance,
        is_worse=metrics.regression > 0,
    )


def _align_metrics(run: Run) -> Iterator[list[float]]:
    """Yield a metric of `run` followed by the twins'. If each training prints one, yield them all, paired by size."""
    runs = [run, *run.twins, *run.get_controls(ControlKind.SLOWED_TWIN)]
    yield [run.metric for run in runs if run.metric is not None]
    values = [sorted(value for value in run.printed_metrics if value is not None) for run in runs]
    training_count = len(run.final_trainings)
    if len(set(map(len, values))) == 1 and 1 < len(values[0]) <= training_count + 1 and training_count > 1:
        yield from map(list, zip(*values, strict=True))


def _is_metric_spread_measured(run: Run) -> bool:
    """Return True if the twins show, or a second twin may show, how far this run's metric can vary."""
    if run.has_baseline_models or (len(run.twins) == 1 and run.record.capabilities.runs_more_twins):
        return True
    # Twins that grow different trees from the same parameters show how the random seed affects the metric.
    runs = (run, *run.twins)
    parameters = {frozenset(training.last_attempt.fit_start.params for training in run.final_trainings) for run in runs}
    return len(parameters) == 1 and len({frozenset(get_digests(twin.final_trainings)) for twin in run.twins}) > 1


def check_training_loss(run: Run) -> Iterator[Observation]:
    losses = {training: loss for training in run.final_trainings if (loss := get_training_loss(training))}
    # A search may legitimately try some parameters that diverge.
    if losses and all(math.isnan(loss.value) for loss in losses.values()):
        yield Observation(Code.NAN_PREDICTIONS)
        return
    # The user's tolerance takes precedence, and a reference's loss is compared only if there is no metric.
    if run.metric_comparison and (run.metric_comparison.metric.tolerance or not run.spec.faults):
        return
    for training in run.changed_trainings if run.spec.faults else run.final_trainings[-1:]:
        if not (actual := losses.get(training)):
            continue
        control_losses = map(get_training_loss, _get_comparable_trainings(run, training))
        expected = [loss for loss in control_losses if loss and loss.name == actual.name]
        if expected and (run.spec.faults or not actual.value < expected[0].value):
            twin_loss, tolerance = expected[0].value, get_loss_tolerance(expected[0])
            yield Observation(
                Code.QUALITY_TOO_GOOD if actual.value < twin_loss else Code.QUALITY_WORSE,
                Numeric(actual.value, [loss.value for loss in expected], tolerance),
                template="training_loss",
                actual=actual.value,
                expected=twin_loss,
                follows_model=True,
                name=actual.name,
            ).attribute_to(run, training)


def _get_comparable_trainings(run: Run, training: Training) -> list[Training]:
    """Return the counterparts with the same parameters and round count, or each reference's last training."""
    key, references = get_loss_key(training), run.get_controls(ControlKind.REFERENCE)
    trainings = [control for control in run.get_counterparts(training) if get_loss_key(control) == key]
    return trainings + [result for reference in references for result in reference.final_trainings[-1:]]


def check_quality_measured(run: Run) -> Iterator[Observation]:
    """Check that a metric or loss measures a model that differs from the baseline's. A `metric` must match output."""
    baseline, has_metric = run.baseline, bool(run.spec.workload.quality)
    if not baseline or run.has_baseline_models or run.metric_comparison:
        return
    if run.has_provenance and not has_metric:
        # Against a reference, provenance shows nothing, and only the loss is comparable.
        actual, expected = (get_training_loss(run.final_trainings[-1]) for run in (run, baseline))
        if run.spec.faults or (actual and expected and actual.name == expected.name):
            return
    has_training = bool(run.final_trainings or get_digests(baseline.final_trainings))
    if has_training or not run.history.get_first(VerifyExit):
        yield Observation(Code.QUALITY_UNMEASURED, actual=run.metric, has_training=has_training, has_metric=has_metric)
