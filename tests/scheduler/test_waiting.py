"""When the scheduler aborts a job that sleeps, restarts, or waits for its engine."""

import pytest
from pytest import approx

from tests.scheduler.simulator import Simulator
from windthrow.node.protocol import events


def get_abort_kinds(simulator):
    return [event.kind for _, event in simulator.log if isinstance(event, events.Stall | events.Timeout)]


@pytest.mark.parametrize(("is_time_sleep", "expected_time"), [(True, 13), (False, 92)])
def test_sleep_past_total_limit_aborts_early(is_time_sleep, expected_time):
    simulator = Simulator([])
    simulator.sleeps.append((1, events.Sleep(3600, "job.py:9", holds_its_process=is_time_sleep, node="head", pid=1)))
    assert simulator.run().get_times(events.Timeout) == [approx(expected_time, abs=5)]


def test_detection_time_extends_only_default_limits():
    assert Simulator([]).schedule_item(1, events.DetectionPending(0, 600)).run().get_times(events.Stall) == [
        approx(692, abs=6)
    ]
    assert get_abort_kinds(Simulator([], total="10m").schedule_item(1, events.DetectionPending(0, 600)).run()) == [
        "timeout"
    ]
    assert Simulator([], stall="20s").schedule_item(1, events.DetectionPending(0, 600)).run().get_times(
        events.Stall
    ) == [approx(22, abs=3)]


@pytest.mark.parametrize(
    ("retries", "total", "expected"),
    [(20, "10m", []), (40, "10m", ["stall"]), (20, "40s", ["stall"]), (20, "16s", ["timeout"])],
)
def test_finite_retries_are_allowed_and_restart_loop_is_aborted(retries, total, expected):
    simulator = Simulator([], stall="10s", total=total)
    for index in range(retries + 1):
        simulator.add_attempt(start_delay=5 * index, death_round=3)
    assert get_abort_kinds(simulator.schedule_item(5 * retries + 5, events.JobExit(1)).run()) == expected


def test_slow_restart_is_not_a_restart_loop():
    simulator = (
        Simulator([], stall="10s")
        .add_attempt(round_count=60, death_round=50)
        .add_attempt(start_delay=8, round_count=60, lag_seconds=2.0)
    )
    assert get_abort_kinds(simulator.schedule_item(136, events.JobExit(0)).run()) == []
