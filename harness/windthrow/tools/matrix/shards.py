"""Splits cells into shards of about equal duration. Durations come from the baseline, so all machines agree."""

import re
import statistics
from collections.abc import Mapping
from typing import NamedTuple

from windthrow.common.errors import InputError

_MAX_SHARDS = 1000


class Shard(NamedTuple):
    number: int
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


SINGLE_SHARD = Shard(1, 1)


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= _MAX_SHARDS:
        raise InputError(f"--shard takes I/N, such as 1/4, with 1 <= I <= N <= {_MAX_SHARDS}; got {text!r}")
    return Shard(int(match[1]), int(match[2]))


def assign_shards(seconds: Mapping[str, int], shard_count: int) -> dict[str, int]:
    """Return each cell's shard, longest cell first. A cell with 0 `seconds` counts as the median."""
    median = statistics.median_high([value for value in seconds.values() if value] or [1])
    loads = dict.fromkeys(range(1, shard_count + 1), 0)
    assignment = {}
    for cell in sorted(seconds, key=lambda cell: (-(seconds[cell] or median), cell)):
        assignment[cell] = min(loads, key=loads.__getitem__)
        loads[assignment[cell]] += seconds[cell] or median
    return assignment
