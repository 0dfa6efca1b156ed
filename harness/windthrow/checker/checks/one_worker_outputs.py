"""Compares the deliverables of a run without faults with those of the whole job on one worker.

Much of a deliverable may depend on the number of workers: the order of its rows, a worker count, a time. So this keeps
only missing and unreadable files, and the differences in long tables and in numeric fields that are no counts.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from windthrow.checker.checks.deliverables import find_differences
from windthrow.checker.checks.outputs import get_model_context
from windthrow.checker.checks.tables import INDEX
from windthrow.checker.codes import Code
from windthrow.checker.observation import Comparison, Numeric, Observation
from windthrow.checker.run import ControlKind, ControlRun, Run
from windthrow.checker.success import summarize_success
from windthrow.node.protocol.outputs import POSITION
from windthrow.scenario.spec import Verdict

CHECK_NAME = "one-worker check"
_LAYOUT_FIELD = re.compile(r"(?i)(?<![a-z])(rank|worker|partition|shard|node|executor|batch|per)s?(?![a-z])")
_LAYOUT_COLUMN = re.compile(
    r"(?i)(\w*_)?(rank|worker|partition|shard|node|executor|batch|row|id)(_?(id|index|number))?|index"
)
_MIN_ROW_DIFFERENCE = 0.15
_FIELD_FRACTION, _MIN_FIELD_DIFFERENCE = 0.3, 0.08
"""Another split of the rows changes a metric too. The second limit is for a value between 0 and 1."""


def compare_deliverables(run: Run, controls: Sequence[Run]) -> Iterator[Observation]:
    """Yield each difference, with the comparison that `controls` must confirm."""
    twins = [ControlRun(ControlKind.TWIN, control, summarize_success(control)) for control in controls]
    run = Run(run.record, twins)
    # Even if the models are equal, only the limits for another model apply.
    for observation in find_differences(run, replace(get_model_context(run), has_other_models=True)):
        difference = observation.related if observation.code is Code.OUTPUT_DIVERGED else observation
        is_harmful = observation.code.verdict is Verdict.WRONG
        if observation.code is Code.COMPARISON_INCOMPLETE:
            reason = f"{observation.location}: {observation.actual}"
            yield Observation(Code.CHECKS_SKIPPED, actual=reason, expected=CHECK_NAME)
        elif difference and (comparison := _select_comparison(difference, is_harmful)):
            # A job may write a file only if it has one worker.
            is_harmful &= difference.code is not Code.FILE_MISSING
            yield Observation(
                Code.OUTPUT_DEPENDS_ON_WORKERS if is_harmful else Code.OUTPUT_VARIES_WITH_WORKERS,
                comparison,
                actual=difference.actual,
                expected=difference.expected,
                location=difference.location,
                related=difference,
            )


def _select_comparison(difference: Observation, is_harmful: bool) -> Comparison | None:
    """Return None if the number of workers may legitimately cause `difference`."""
    if not isinstance(values := difference.comparison, Numeric):
        return values if is_harmful and difference.code in (Code.FILE_MISSING, Code.OUTPUT_UNREADABLE) else None
    expected, details = values.expected[0], difference.details
    if difference.template == "field_changed":
        is_count = not (values.actual % 1 or expected % 1)
        tolerance = max(_MIN_FIELD_DIFFERENCE, 0 if 0 <= expected <= 1 else _FIELD_FRACTION * abs(expected))
        return None if is_count or _LAYOUT_FIELD.search(str(details["name"])) else replace(values, tolerance=tolerance)
    if difference.template == "row_count":
        # Other tables than predictions may have a row for each rank or round.
        return replace(values, tolerance=_MIN_ROW_DIFFERENCE * expected) if is_harmful else None
    if difference.code is not Code.OUTPUT_VALUES_CHANGED or details.get("statistic") == "mean":
        return None
    key = details.get("key")
    is_positional = key == (POSITION,) or (isinstance(key, tuple) and all(map(INDEX.fullmatch, key)))
    return None if is_positional or _LAYOUT_COLUMN.fullmatch(str(details["column"])) else values
