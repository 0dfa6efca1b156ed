"""Finds when a cell's current outcome began, and what changed with it."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from windthrow.tools.matrix.baseline import Entry
from windthrow.tools.matrix.comparison import BaselineComparison, Change, diff_versions
from windthrow.tools.matrix.merge import Matrix
from windthrow.tools.matrix.results_file import RunSummary

_MAX_NIGHT_LENGTH = datetime.timedelta(hours=20)


@dataclass(frozen=True)
class Transition:
    timestamp: datetime.datetime
    """When the cell first had its current outcome."""
    is_recent: bool
    previous_run: RunSummary | None
    """The last answer before that. None if the results have none."""
    change: Change | None
    """How the outcome differs from `previous_run`, if it began last night."""
    packages: list[str] | None
    """The version changes since `previous_run`, or else since the baseline. None if either side is unknown."""


def find_night_start(matrices: Sequence[Matrix], backend: str, end: datetime.datetime) -> datetime.datetime:
    """Return when the last night before `end` began on `backend`. A rerun of a few cells does not begin a night."""
    earliest = end - _MAX_NIGHT_LENGTH
    plans = [matrix.plan for matrix in matrices if matrix.plan.backend == backend]
    sizes = [(plan.whole, 0 if plan.whole else len(plan.cells), plan.started) for plan in plans]
    return max((size for size in sizes if earliest < size[-1] <= end), default=(earliest,))[-1]


def find_transition(
    history: Sequence[tuple[datetime.datetime, BaselineComparison]], night_start: datetime.datetime
) -> Transition:
    """`history` is oldest first. All results that the current baseline allows count as one outcome."""
    timestamp, current = history[-1]
    first, previous = current, None
    for past_timestamp, stored in reversed(history[:-1]):
        past = BaselineComparison(current.cell.model_copy(update={"gone": stored.cell.gone}), stored.result)
        if _get_outcome(past) == _get_outcome(current):
            timestamp, first = past_timestamp, past
        elif past.valid_runs:
            previous = past
            break
    origin = previous.result if previous else current.cell.accepted
    packages = None
    if origin and origin.packages and first.result.packages:
        packages = diff_versions(origin.packages, first.result.packages)
    change, previous_run = None, previous.run if previous else None
    if previous_run and timestamp >= night_start and not (first.run and first.run.state == previous_run.state):
        update = {"accepted": Entry(states=[previous_run.state]), "race": [], "at_least": None}
        change = BaselineComparison(current.cell.model_copy(update=update), current.result).change
    return Transition(timestamp, timestamp >= night_start, previous_run, change, packages)


def _get_outcome(comparison: BaselineComparison) -> object:
    if not comparison.valid_runs:
        return comparison.verdict
    return comparison.disagreeing_runs[0].state if comparison.disagreeing_runs else None
