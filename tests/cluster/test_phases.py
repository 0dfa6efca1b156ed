"""Faults at `load`, `save` and `predict`, and in a custom training loop, in an uninstrumented script."""

import pytest

from windthrow.node.protocol.reports import Predicted


@pytest.fixture
def run_faults(run_job):
    def run_script(*faults, arguments=(), retries=1):
        config = {"stack": "dask-latest", "cluster": {"engine": "dask"}, "workload": {"retries": retries}}
        return run_job("saves_in_place", *arguments, faults=faults, **config).only_run

    return run_script


def test_kill_during_save_leaves_checkpoint_that_retry_cannot_load(run_faults):
    result = run_faults({"kind": "kill", "at": {"phase": "save", "nth": 2, "written": "50%"}})
    assert (result["verdict"], result["job_runs"]) == ("failed", 2), result
    assert "bytes of /windthrow/shared/checkpoint.json written" in result["faults"][0]["evidence"]
    assert result["reason"].startswith("XGBoostError")
    assert "saves_in_place.py:" in result["reason"]
    assert result.record.history.attempts[0].completed_rounds == 8


@pytest.mark.slow
def test_job_recovers_from_kills_at_load_predict_and_final_save(run_faults):
    load_fault, predict_fault = (
        {"kind": "kill", "rank": 1, "at": {"phase": "load"}},
        {"kind": "kill", "at": {"phase": "predict"}},
    )
    result = run_faults(
        load_fault, predict_fault, {"kind": "kill", "at": {"phase": "save", "written": "10%"}}, retries=3
    )
    assert (result["verdict"], result["job_runs"]) == ("recovered", 4), result
    history = result.record.history
    assert history.attempts[0].completed_rounds == 0
    assert f"process {history.get_first(Predicted).pid} on head" in result["faults"][1]["evidence"]
    assert "model.pkl written" in result["faults"][2]["evidence"]


@pytest.mark.slow
def test_fault_fires_in_single_worker_loop(run_faults):
    result = run_faults({"kind": "kill", "rank": 0, "at": {"round": 5}}, arguments=["alone"], retries=0)
    assert (result["verdict"], result["restarts"], result["recoveries"][0]["rounds_redone"]) == ("recovered", 1, 5), (
        result
    )


@pytest.mark.slow
def test_unreached_save_trigger_is_reported(run_faults):
    result = run_faults({"kind": "kill", "at": {"phase": "save", "nth": 9}})
    assert result["verdict"] == "inconclusive"
    assert "the job saved a model only 4 time(s)" in result["reason"]
