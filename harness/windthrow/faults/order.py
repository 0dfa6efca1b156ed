"""Groups the faults that fire together, and rejects those that can never fire."""

import itertools
from collections.abc import Sequence

from windthrow.common.values import FieldError
from windthrow.faults.base import Fault, Trait


def group_by_trigger(faults: Sequence[Fault]) -> tuple[tuple[int, ...], ...]:
    """Return the indexes of `faults`, grouped by trigger point. Faults that differ only in `once` share a group."""

    def get_group_key(index: int) -> object:
        # Each `after` is relative to the preceding fault, so two of them never share a group.
        at = faults[index].effective_at
        return index if at.trigger.is_time_based else at.model_copy(update={"once": None})

    return tuple(tuple(group) for _, group in itertools.groupby(range(len(faults)), get_group_key))


def check_reachability(faults: Sequence[Fault], retries: int) -> None:
    """Raise FieldError for a fault that follows the certain end of the job's last run."""
    ended_count = 0
    for group, (next_index, *_) in itertools.pairwise(group_by_trigger(faults)):
        fatal_indexes = [index for index in group if Trait.ENDS_JOB in faults[index].traits]
        ended_count += bool(fatal_indexes)
        for index in fatal_indexes:
            fixes = ["`replace_after` on that fault"] if Trait.REMOVES_HEAD in faults[index].traits else []
            if ended_count > retries:
                fixes.append(f"`workload.retries` of {ended_count} or more")
            if fixes:
                problem = f"this can never fire, because fault {index + 1} ({faults[index]}) ends the job"
                raise FieldError(f"{problem}; a retry requires {' and '.join(fixes)}", "faults", next_index)
