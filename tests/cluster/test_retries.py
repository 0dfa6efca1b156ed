"""Job retries on Dask and Spark. tests/backends covers Ray, and head loss at the node level."""

import json
from pathlib import Path

import pytest

from windthrow.node.protocol.events import JobFailed, JobStart, NodeReady

pytestmark = pytest.mark.slow

KILL_HEAD = {"kind": "kill", "node": "head", "replace_after": "1s"}
KILL_DRIVER = {"kind": "kill", "process": "driver"}


@pytest.fixture
def run_with_retries(run_scenario):
    def run_trainer(trainer, retries, *faults):
        scenario = {"workload": {"trainer": trainer, "rounds": 20, "retries": retries}, "faults": faults}
        return run_scenario(json.dumps(scenario, indent=1)).only_run

    return run_trainer


def schedule_faults(round_index, *faults):
    return [{**fault, "at": {"round": round_index}} for fault in faults]


def test_spark_recovers_from_head_loss(run_with_retries):
    run = run_with_retries("xgboost_spark", 1, *schedule_faults(8, KILL_HEAD))
    assert (run["verdict"], run["job_runs"], run["recoveries"][0]["rounds_redone"]) == ("recovered", 2, 8), run


@pytest.mark.xdist_group("retries")
def test_retry_waits_for_replaced_and_partitioned_nodes(run_with_retries):
    partition = {"kind": "partition", "node": "worker-0", "traffic": "all", "for": "8s"}
    kill_worker = {"kind": "kill", "node": "worker-1", "replace_after": "0s"}
    run = run_with_retries(
        "xgboost_dask",
        2,
        *schedule_faults(4, kill_worker, {**KILL_HEAD, "replace_after": "3s"}),
        *schedule_faults(9, partition, KILL_DRIVER),
    )

    assert run["reason"] == "after 2 restarts in 3 runs of the job, the model is identical to the twin's", run
    assert [recovery["rounds_redone"] for recovery in run["recoveries"]] == [4, 9]
    history = run.record.history
    assert [event.status for event in history.get_events(JobFailed)] == [None, -9]
    rejoin_time = max(event.t for event in history.get_events(NodeReady) if event.node == "worker-0")
    assert history.get_events(JobStart)[1].t < history.faults[2].fire_time + 8 < rejoin_time


@pytest.mark.xdist_group("retries")
def test_job_fails_if_head_is_not_replaced(run_with_retries):
    run = run_with_retries("xgboost_dask", 1, *schedule_faults(4, {"kind": "kill", "node": "head"}))
    assert (run["verdict"], run["reason"], run["job_runs"]) == ("failed", "the job was lost with its node", 1), run


def test_retry_keeps_storage_and_last_run_gives_cause(run_scenario):
    workload = {"script": str(Path(__file__).with_name("jobs") / "leaves_marks.py"), "retries": 1}
    scenario = {"cluster": {"engine": "dask"}, "services": ["s3"], "workload": workload}
    run = run_scenario(json.dumps(scenario, indent=1)).only_run
    assert run["verdict"] == "failed", run
    assert run["reason"] == "ValueError: it found 3 marks, at jobs/leaves_marks.py:12; that was run 2 of the job"
