"""Shortcuts, as observed in a job and in its record."""

import json
import re

import pytest

from tests.cluster.conftest import JOBS
from tests.record_builder import KILL, RESET
from windthrow.node.protocol.events import WaitSkipped


@pytest.mark.parametrize("stack", ["ray-2.9", pytest.param("ray-latest", marks=pytest.mark.slow)])
def test_forked_workers_have_distinct_random_state_and_hash_seed(run_scenario, stack):
    def inspect_workers(*options):
        scenario = json.dumps({"stack": stack, "workload": {"script": str(JOBS / "looks_at_its_workers.py")}}, indent=1)
        result = run_scenario(scenario, *options).only_run
        return result["shortcuts"], json.loads(re.search(r"^seen (.*)", result.read_output(), re.MULTILINE)[1])

    (fork_shortcuts, forked_workers), (exact_shortcuts, exact_workers) = inspect_workers(), inspect_workers("--exact")
    assert (fork_shortcuts, exact_shortcuts) == (["fork"], [])
    assert [worker["alike"] for worker in forked_workers] == [worker["alike"] for worker in exact_workers]
    assert len({sample for worker in forked_workers for sample in worker["draws"]}) == 15
    # A worker with a `runtime_env` is started by Ray's launcher, which is forked.
    assert ["fork_server" in worker["parent"] for worker in (forked_workers[-1], exact_workers[-1])] == [True, False]


@pytest.mark.parametrize(
    ("trainer", "fault"), [("xgboost_ray", KILL), pytest.param("lightgbm_ray", RESET, marks=pytest.mark.slow)]
)
def test_restart_waits_are_skipped_but_counted_in_recovery_time(run_scenario, trainer, fault):
    config = {"stack": "ray-2.9", "workload": {"trainer": trainer, "rounds": 12, "restarts": 1}, "faults": [fault]}
    result = run_scenario(json.dumps(config, indent=1)).only_run
    assert (result["verdict"], result["shortcuts"]) == ("recovered", ["fork", "skip_waits"])
    assert result.record.history.get_events(WaitSkipped)
    assert result["recoveries"][0]["resume"] > 10


@pytest.mark.slow
def test_skipped_wait_does_not_change_failure_cause(run_scenario):
    config = {"stack": "ray-2.9", "workload": {"trainer": "xgboost_ray", "rounds": 12, "restarts": 0}, "faults": [KILL]}
    fast_run, exact_run = (
        run_scenario(json.dumps(config, indent=1), *options).only_run for options in ((), ["--exact"])
    )
    assert fast_run.record.history.get_events(WaitSkipped) and not exact_run.record.history.get_events(WaitSkipped)
    assert (fast_run["verdict"], fast_run["cause"]) == (exact_run["verdict"], exact_run["cause"])
    assert "Exception ignored" not in fast_run.read_output()
