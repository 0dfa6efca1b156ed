"""A fault's effects are distinguished from the job's own actions, on real clusters."""

import pytest

from windthrow.checker.checks.fault_effect import read_work
from windthrow.node.protocol.reports import StopRequested, WorkStart

pytestmark = pytest.mark.slow
DASK = {"stack": "dask-latest", "cluster": {"engine": "dask"}}


def list_stop_flags(run):
    return [training.stopped_by_job for training in run.record.history.trainings]


def test_worker_loss_is_inconclusive_if_job_uses_local_cluster(run_job):
    config = {**DASK, "cluster": {"engine": "dask", "adopt": False}}
    run = run_job(
        "own_cluster", faults=[{"kind": "kill", "node": "worker-1", "at": {"after": "0s"}}], **config
    ).only_run
    assert run["verdict"] == "inconclusive"
    assert "ran nothing on any worker: call `Client()`" in run["reason"]
    assert {event.node for event in run.record.history.get_events(WorkStart)} == {"head"}


@pytest.mark.parametrize(("location", "line_number"), [("driver", 15), ("workers", 16)])
def test_missing_file_after_survived_kill_is_reported_as_cause(run_job, location, line_number):
    run = run_job(
        "lost_checkpoint", location, faults=[{"kind": "kill", "rank": 1, "at": {"round": 10}}], **DASK
    ).only_run
    assert run["verdict"] == "failed"
    assert "No such file" in run["reason"]
    assert run["reason"].endswith(f"lost_checkpoint.py:{line_number}")


def test_job_can_stop_its_trainings_on_dask_even_after_fault(run_job):
    run = run_job(
        "stops_on_dask", faults=[{"kind": "pause", "rank": 1, "for": "1s", "at": {"round": 5}}], **DASK
    ).only_run
    assert (run["verdict"], run["restarts"]) == ("recovered", 0)
    assert list_stop_flags(run) == [True, True, True, False, True]


def test_job_can_stop_its_trainings_on_ray_and_unused_node_is_inconclusive(run_job):
    fault = {"kind": "kill", "node": "worker-1", "at": {"log": "the poor ones are stopped"}}
    run = run_job("stops_on_ray", faults=[fault]).only_run
    assert run["verdict"] == "inconclusive"
    assert "no work or data on worker-1, then or later; target worker-0" in run["reason"]
    assert list_stop_flags(run) == [True, True, True, False]
    assert [event.call for event in run.record.history.get_events(StopRequested)] == ["ray.kill", "ray.cancel", "exit"]
    assert {event.node for event in run.record.history.get_events(WorkStart)} == {"worker-0"}


def test_job_can_cancel_its_training_on_spark(run_job):
    run = run_job("stops_on_spark", stack="spark-latest", cluster={"engine": "spark"}).only_run
    assert (run["verdict"], list_stop_flags(run)) == ("passed", [True, False])
    assert len(read_work(run.record)) > 2 * len(run.record.history.fits), "the executors' tasks count too"
