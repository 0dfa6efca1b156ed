"""`at: {after: 5s}`."""

from collections.abc import Set

from windthrow.common.values import Duration, format_duration
from windthrow.faults.triggers.base import Trigger


class AfterDelay(Trigger):
    after: Duration
    """The delay after the previous fault, or after the job's start."""

    is_time_based = True

    def __str__(self) -> str:
        return f"after {format_duration(self.after)}"

    def is_due(self, elapsed_seconds: float, seen_texts: Set[str]) -> bool:
        return elapsed_seconds >= self.after
