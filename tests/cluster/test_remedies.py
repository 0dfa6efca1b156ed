"""The remedies' code works on real clusters, down to the oldest engines that it is offered for."""

import json
import shutil
from pathlib import Path

import pytest

from windthrow.common import resources

SCRIPTS = resources.get_path("scenarios") / "scripts"
RESET = {"kind": "reset", "ranks": [0, 1], "at": {"round": 17}}


@pytest.fixture
def run_with_remedies(run_scenario, tmp_path):
    def run_script(script, arguments, fault, env=(), **config):
        shutil.copy(script, tmp_path / "train.py")
        shutil.copytree(SCRIPTS / "remedies", tmp_path / "remedies")
        workload = {"script": "train.py", "args": arguments, "files": "remedies"}
        workload["env"] = {"PYTHONPATH": ".", **dict(env)}
        scenario = {"folder": str(tmp_path), "workload": workload, "faults": [fault], **config}
        run = run_scenario(json.dumps(scenario, indent=1)).only_run
        return run["verdict"], [recovery["rounds_redone"] for recovery in run["recoveries"]]

    return run_script


def test_resume_skips_corrupt_checkpoint_and_keeps_best_round(run_scenario):
    run = run_scenario("resume", "--case", "xgboost_dask").only_run
    assert (run["verdict"], run["recoveries"][0]["rounds_redone"]) == ("recovered", 7)
    assert run.record.history.attempts[-1].stopped_early


@pytest.mark.slow
def test_watchdog_terminates_spinning_rank(run_scenario):
    run = run_scenario("watchdog", "--case", "lost_worker").only_run
    assert (run["verdict"], run["restarts"]) == ("recovered", 1)
    assert any("watchdog: a round exceeded 10 s" in log.read_text() for log in run.record.list_logs())


@pytest.mark.slow
def test_resume_remedy_runs_on_ray_2_9(run_with_remedies):
    kill = {"kind": "kill", "rank": 0, "at": {"round": 17, "once": "checkpointed"}}
    script = Path(__file__).with_name("jobs") / "resumes_with_remedy.py"
    assert run_with_remedies(script, [], kill, stack="ray-2.9") == ("recovered", [2])


@pytest.mark.slow
def test_data_parallel_remedy_runs_on_ray_2_44(run_with_remedies):
    stack = {"python": "3.11", "packages": ["ray[train]==2.44.0", "lightgbm"], "as_of": "2025-04-01"}
    reset = {**RESET, "at": {"round": 17, "once": "checkpointed"}}
    config = {"stack": stack, "env": {"RAY_TRAIN_V2_ENABLED": "1"}}  # there, only V2's trainer takes a training loop
    assert run_with_remedies(SCRIPTS / "resumable.py", ["ray_train_lightgbm"], reset, **config) == ("recovered", [2])


@pytest.mark.slow
def test_resume_remedy_runs_on_spark_3_with_xgboost_2_0(run_with_remedies):
    packages = ["pyspark==3.5.1", "xgboost==2.0.3", "scikit-learn<1.6", "pandas<2.2", "numpy<2", "pyarrow<17"]
    config = {"stack": {"python": "3.11", "packages": packages}, "cluster": {"engine": "spark"}}
    assert run_with_remedies(SCRIPTS / "resumable.py", ["xgboost_spark"], RESET, **config) == ("recovered", [2])
