from types import SimpleNamespace

import pytest

from windthrow.common.errors import HarnessError
from windthrow.runner import capacity
from windthrow.runner.cancellation import Cancellation


def test_scenario_exceeding_total_memory_is_rejected_before_start(run_scenario):
    result = run_scenario("workload: {trainer: xgboost_ray}\nneeds: {memory: 100000GiB}\n")
    assert (result.cli_exit_code, result.stdout_text) == (3, "")
    assert "was not run: it needs 100000.0 GiB of memory" in result.stderr_text


def test_reservation_counts_only_free_memory(monkeypatch):
    monkeypatch.setattr(capacity.Capacity, "get_free_memory", lambda self: 1 << 30)
    with (
        pytest.raises(HarnessError, match=r"1\.0 GiB free"),
        capacity.Capacity("local").reserve_memory(2 << 30, "s/a", Cancellation()),
    ):
        pass


def test_auto_delays_second_run_and_adds_runs_only_when_idle(monkeypatch):
    machine = {"now": 0, "busy": 100}
    monkeypatch.setattr(capacity.Capacity, "get_parallelism", lambda self: 2)
    monkeypatch.setattr(capacity.Capacity, "get_free_memory", lambda self: 20 << 30)
    monkeypatch.setattr(capacity, "time", SimpleNamespace(monotonic=lambda: machine["now"]))
    monkeypatch.setattr(capacity.psutil, "cpu_percent", lambda: machine["busy"])
    throttle = capacity.LoadThrottle(capacity.Capacity("local"))

    def can_start(running_count, finished_count, last_start_time, **state):
        machine.update(state)
        return throttle.can_start(running_count, finished_count, machine["now"] - last_start_time)

    assert [can_start(0, 0, 0), can_start(1, 0, 0, now=20), can_start(1, 0, 0, now=50)] == [True, False, True]
    assert [can_start(2, 1, 50, now=70), can_start(2, 1, 50, now=80, busy=10)] == [False, True]
    assert throttle.max_parallelism == 3
