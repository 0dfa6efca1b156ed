"""Tests `classify_value`. benchmarks/spread.py runs the same simulations with more samples."""

import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.spread import DISTRIBUTIONS, measure_power, simulate_healthy
from windthrow.checker.analysis.spread import (
    ALPHA_BY_TWIN_COUNT,
    CRITICAL_T,
    MAX_TWINS,
    MIN_TWINS,
    SpreadResult,
    classify_value,
)


def compute_tail_probability(distance, degrees, step_count=2000):
    """Return the probability that Student's t exceeds `distance`. As an angle, its density is a power of the cosine."""

    def integrate_from(start):
        width = (math.pi / 2 - start) / step_count
        return width * sum(math.cos(start + (index + 0.5) * width) ** (degrees - 1) for index in range(step_count))

    return integrate_from(math.atan(distance / math.sqrt(degrees))) / integrate_from(0)


def test_critical_values_match_student_t_with_total_alpha_1e_4():
    assert compute_tail_probability(2.306, 8) == pytest.approx(0.05, rel=1e-3)  # as in any table
    assert list(CRITICAL_T) == list(range(MIN_TWINS, MAX_TWINS + 1))
    assert {
        twin_count: compute_tail_probability(distance, twin_count - 1) for twin_count, distance in CRITICAL_T.items()
    } == pytest.approx(ALPHA_BY_TWIN_COUNT, rel=3e-3)
    assert sum(ALPHA_BY_TWIN_COUNT.values()) == pytest.approx(1e-4)


def test_healthy_runs_have_few_false_positives_and_need_few_twins():
    rng = random.Random(1)
    results = {name: simulate_healthy(rng, draw, step, run_count=1200) for name, (draw, step) in DISTRIBUTIONS.items()}
    assert sum(false_positives for false_positives, _, _ in results.values()) / len(results) < 1
    for name, (_, _, twin_counts) in results.items():
        assert sum(twin_count <= 3 for twin_count in twin_counts) / len(twin_counts) > 0.75, name


def test_larger_shift_is_detected_with_fewer_twins():
    (small_shift_rate, _), (medium_shift_rate, medium_shift_twins), (large_shift_rate, large_shift_twins) = (
        measure_power(random.Random(1), shift, 300) for shift in (3, 25, 5000)
    )
    assert small_shift_rate < 0.01 and medium_shift_rate > 0.98 and large_shift_rate == 1
    assert medium_shift_twins > 7 and large_shift_twins < 3.1


@pytest.mark.parametrize(("value", "twin"), [(99, 100), (0.1 + 0.2, 0.3), (1, 0), (math.nan, 1), (1, math.inf)])
def test_identical_twins_decide_at_three(value, twin):
    assert [classify_value(value, [twin] * twin_count) for twin_count in range(4)] == [SpreadResult.UNDECIDED] * 3 + [
        SpreadResult.OUTSIDE
    ]
    assert classify_value(twin, [twin]) is SpreadResult.WITHIN


def test_few_steps_are_within_spread_and_many_are_outside():
    assert classify_value(21, [20], step=1) is classify_value(24, [20] * 9, step=1) is SpreadResult.WITHIN
    assert classify_value(30, [20] * 3, step=1) is SpreadResult.UNDECIDED
    assert classify_value(30, [20] * 9, step=1) is classify_value(500, [1000] * 3, step=1) is SpreadResult.OUTSIDE


def test_value_within_tolerance_is_within_spread():
    assert classify_value(1.05, [1.0] * 9, tolerance=0.1) is SpreadResult.WITHIN
    assert classify_value(1.15, [1.0] * 9, tolerance=0.1) is SpreadResult.OUTSIDE


def test_non_finite_twin_keeps_value_within_spread():
    assert (
        classify_value(math.nan, [1.0, 1.0, math.nan])
        is classify_value(5.0, [1.0, math.inf, 1.0])
        is SpreadResult.WITHIN
    )


@settings(derandomize=True, deadline=None)
@given(st.floats(), st.lists(st.floats(), min_size=MAX_TWINS, max_size=MAX_TWINS + 1), st.sampled_from([0, 1]))
def test_result_is_decided_by_max_twins_and_within_is_final(value, twins, step):
    results = [classify_value(value, twins[:twin_count], step=step) for twin_count in range(len(twins) + 1)]
    assert SpreadResult.UNDECIDED not in results[MAX_TWINS:]
    if SpreadResult.WITHIN in results[:MAX_TWINS]:
        assert set(results[results.index(SpreadResult.WITHIN) :]) == {SpreadResult.WITHIN}
