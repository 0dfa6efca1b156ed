"""Tests whether a run's value lies outside the random variation of its twins' values.

It is Student's prediction test, repeated after each twin. benchmarks/spread.py measures its error rates.
"""

import math
from collections.abc import Iterator, Sequence
from enum import Enum, auto

MIN_TWINS = 3
"""With fewer twins, no value is `OUTSIDE`."""
MAX_TWINS = 9
ALPHA_BY_TWIN_COUNT = {3: 5e-6, 4: 5e-6, 5: 5e-6, 6: 5e-6, 7: 5e-6, 8: 5e-6, 9: 7e-5}
"""How a number's false-positive rate, 1 in 10,000, is divided among the sequential tests."""
CRITICAL_T = {3: 447.2, 4: 76.10, 5: 33.05, 6: 20.59, 7: 15.26, 8: 12.44, 9: 7.489}
"""The distances that Student's t exceeds, on either side, with those probabilities."""
_HEAVY_TAIL_FACTOR = 1.8
"""Chosen by simulation, to widen `CRITICAL_T` for Laplace's distribution and Student's with 5 degrees of freedom."""
_ACCEPTANCE_T = 6


class SpreadResult(Enum):
    WITHIN = auto()
    OUTSIDE = auto()
    UNDECIDED = auto()
    """Another twin is needed. Never returned for `MAX_TWINS` twins."""


def classify_value(value: float, twins: Sequence[float], tolerance: float = 0, step: float = 0) -> SpreadResult:
    """Test `value` against `twins`, in run order. A `WITHIN` result does not change as twins are added.

    A value within `tolerance` of some twin's is always `WITHIN`.

    `step` is the resolution of a random value so coarse that twins can agree by chance: 1 for a round count from
    cross-validation. A difference of a few steps is then `WITHIN`, even if all twins agree. Without `step`, twins that
    agree exactly show that the value is constant, and `MIN_TWINS` of them decide.
    """
    if not twins:
        return SpreadResult.UNDECIDED
    if min(twins) - tolerance <= value <= max(twins) + tolerance:
        return SpreadResult.WITHIN
    if not all(map(math.isfinite, (value, *twins))):
        return _classify_non_finite(value, twins)
    twin_count = len(twins)
    if twin_count == 1:
        return SpreadResult.WITHIN if abs(value - twins[0]) <= step else SpreadResult.UNDECIDED
    for prefix_length in range(2, twin_count + 1):
        linear_t, log_t = _measure_distances(value, twins[:prefix_length], step)
        if min(linear_t, log_t) <= _ACCEPTANCE_T:
            return SpreadResult.WITHIN
    if twin_count >= MIN_TWINS and min(linear_t / _HEAVY_TAIL_FACTOR, log_t) > CRITICAL_T[min(twin_count, MAX_TWINS)]:
        return SpreadResult.OUTSIDE
    return SpreadResult.WITHIN if twin_count >= MAX_TWINS else SpreadResult.UNDECIDED


def _classify_non_finite(value: float, twins: Sequence[float]) -> SpreadResult:
    """Classify when some value is NaN or infinite. If only some `twins` are finite, any `value` is `WITHIN`."""
    if str(value) in map(str, twins) or len(set(map(math.isfinite, twins))) > 1:
        return SpreadResult.WITHIN
    return SpreadResult.OUTSIDE if len(twins) >= MIN_TWINS else SpreadResult.UNDECIDED


def _measure_distances(value: float, twins: Sequence[float], step: float) -> tuple[float, float]:
    """Return the t distance on the linear scale, and the minimum on the applicable log scales, or infinity."""
    log_distances = (
        _compute_t(math.log(gaps[0]), [math.log(gap) for gap in gaps[1:]], step / min(gaps[1:]))
        for gaps in _measure_gaps_to_bounds([value, *twins])
    )
    return _compute_t(value, twins, step), min(log_distances, default=math.inf)


def _measure_gaps_to_bounds(numbers: list[float]) -> Iterator[list[float]]:
    """Yield the distances of `numbers` from each bound that skews a spread: 0 for a loss, also 1 for an accuracy."""
    minimum, maximum = min(numbers), max(numbers)
    if minimum > 0 or maximum < 0:
        yield [abs(number) for number in numbers]
    if minimum >= 0 and maximum < 1:
        yield [1 - number for number in numbers]


def _compute_t(value: float, twins: Sequence[float], step: float) -> float:
    """Return Student's t for one more observation. Rounding to `step` hides a variance of `step**2 / 12`."""
    twin_count = len(twins)
    offsets = [twin - twins[0] for twin in twins]  # so that twins that agree have a deviation of exactly 0
    mean = sum(offsets) / twin_count
    deviation = math.dist(offsets, [mean] * twin_count) / math.sqrt(twin_count - 1)
    scale = math.hypot(deviation, step / math.sqrt(12)) * math.sqrt(1 + 1 / twin_count)
    return abs(value - twins[0] - mean) / scale if scale else math.inf
