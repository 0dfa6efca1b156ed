"""Checks that distribution changes neither a model's predictions nor its column order, and a fault not their inputs."""

from collections.abc import Iterator

from windthrow.checker.analysis.artifacts import get_display_path
from windthrow.checker.codes import Code
from windthrow.checker.observation import Exact, Observation
from windthrow.checker.run import Run
from windthrow.node.protocol.provenance import SAMPLE_SIZE
from windthrow.node.protocol.replay import PredictionInputs
from windthrow.node.protocol.reports import ColumnsReordered, Predicted, PredictionsCompared

_MIN_UNEXPECTED_FRACTION = 0.03


def check_local_predictions(run: Run) -> Iterator[Observation]:
    for report in run.history.get_events(PredictionsCompared):
        if report.shape != report.local_shape:
            actual, expected = (" x ".join(map(str, shape)) for shape in (report.shape, report.local_shape))
            yield Observation(
                Code.PREDICTIONS_DIFFER_FROM_LOCAL,
                template="prediction_shape",
                actual=actual,
                expected=expected,
                location=report.line,
            )
        elif report.differing_row_count:
            yield Observation(
                Code.PREDICTIONS_DIFFER_FROM_LOCAL,
                actual=report.differing_row_count,
                expected=0,
                location=report.line,
                report=report,
            )
        elif report.has_other_index:
            yield Observation(Code.PREDICTIONS_DIFFER_FROM_LOCAL, template="prediction_index", location=report.line)


def check_column_order(run: Run) -> Iterator[Observation]:
    """Another order does harm only if the job then predicts on columns that are taken by position."""
    is_harmful = any(report.has_unchecked_columns and report.line for report in run.history.get_events(Predicted))
    for report in run.history.get_events(ColumnsReordered):
        yield Observation(
            Code.COLUMNS_REORDERED if is_harmful else Code.COLUMN_ORDER_CHANGED,
            template="columns_reordered",
            actual=report.moved_count,
            expected=0,
            location=report.line,
            column_count=report.column_count,
        )


def check_prediction_inputs(run: Run) -> Iterator[Observation]:
    """Another model explains a moderate change of the delivered predictions, but not one of the features.

    That is no proof of harm: a forecast may feed on its own predictions.
    """
    reports = [entry.history.get_first(PredictionInputs) for entry in (run, *run.twins)]
    samples = [report.hashes for report in reports if report]
    # An earlier model may have computed or selected the features.
    has_other_stage = any(training is not run.history.trainings[-1] for training in run.changed_trainings)
    if not run.twins or len(samples) < len(reports) or has_other_stage:
        return
    actual, expected = samples[:2]
    comparable = [value for value in actual if len(expected) < SAMPLE_SIZE or value <= expected[-1]]
    fraction = len(set(comparable) - set(expected)) / len(comparable) if comparable else 1
    if fraction >= _MIN_UNEXPECTED_FRACTION and (path := next(_find_changed_deliverables(run), None)):
        comparison = Exact(actual, samples[1:])
        yield Observation(
            Code.PREDICTION_INPUTS_CHANGED, comparison, actual=fraction, expected=0, location=path, follows_model=True
        )


def _find_changed_deliverables(run: Run) -> Iterator[str]:
    twin = run.twins[0].artifacts
    for name, expected_reads in twin.deliverables.items():
        for actual, expected in zip(
            run.artifacts.match_deliverables(name, expected_reads), expected_reads, strict=True
        ):
            is_changed = actual and actual.digest != expected.digest and not twin.has_model(expected)
            if is_changed and not run.spec.workload.is_ignored(expected.output):
                yield get_display_path(expected.output)
