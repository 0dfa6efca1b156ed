"""Checks for defects that distribution itself causes, from the results of `node.replay`. They need no twin."""

from collections.abc import Iterator

from windthrow.checker.analysis.quality import describe_losses
from windthrow.checker.codes import Code
from windthrow.checker.observation import Observation
from windthrow.checker.run import Run
from windthrow.node.protocol.replay import InputsDiffer, MetricCompared, QueriesCounted, ReferenceCompared, ReplayResult
from windthrow.record.attempts import Fit


def _get_results[R: ReplayResult](run: Run, kind: type[R]) -> Iterator[tuple[R, Run, Fit]]:
    """Yield each result with its run and fit. A twin's count too: a resumed run replays only its last attempt."""
    for source in (run, *run.twins[:1]):
        for result in source.history.get_events(kind):
            yield result, source, source.history.fits[result.subject]


def check_rank_inputs(run: Run) -> Iterator[Observation]:
    for result, source, fit in _get_results(run, InputsDiffer):
        if result.between == "ranks":
            yield Observation(
                Code.RANK_INPUTS_DIFFER, actual=result.column, location=fit.start.line, aspect=result.aspect
            ).attribute_to(source, fit)


def check_queries(run: Run) -> Iterator[Observation]:
    """A query at each boundary between partitions may be split, with little effect."""
    for result, source, fit in _get_results(run, QueriesCounted):
        is_harmful = not result.query_count or result.split_count > max(
            result.query_count / 2, run.spec.cluster.workers
        )
        if result.has_ambiguous_ids:
            yield Observation(Code.QUERY_IDS_SHARED, location=fit.start.line)
        elif is_harmful or result.split_count:
            yield Observation(
                Code.QUERIES_SPLIT if is_harmful else Code.SOME_QUERIES_SPLIT,
                template="queries_split",
                actual=result.split_count,
                expected=0,
                location=fit.start.line,
                query_count=result.query_count,
            ).attribute_to(source, fit)


def check_reported_metrics(run: Run) -> Iterator[Observation]:
    for result, source, fit in _get_results(run, MetricCompared):
        if abs(result.reported - result.expected) > result.tolerance:
            actual, expected = result.reported, result.expected
            yield Observation(
                Code.METRIC_MISREPORTED, actual=actual, expected=expected, location=fit.start.line, name=result.name
            ).attribute_to(source, fit)


def check_single_process_reference(run: Run) -> Iterator[Observation]:
    for result, source, fit in _get_results(run, ReferenceCompared):
        if result.losses.is_worse:
            actual, expected = describe_losses(result.losses)
            yield Observation(
                Code.WORSE_THAN_SINGLE_PROCESS, actual=actual, expected=expected, location=fit.start.line, result=result
            ).attribute_to(source, fit)
