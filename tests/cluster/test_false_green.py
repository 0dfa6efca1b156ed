"""Broken jobs that a limit, a shortcut or a cached twin could make look healthy."""

import os

import pytest

from tests.cluster.conftest import JOBS
from windthrow.checker import judge_record

CONFIG = {"cluster": {"workers": 1, "cpus": 1}, "faults": [{"kind": "kill", "rank": 0, "at": {"round": 8}}]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("directory", "file_count", "workload"),
    [("out", 5001, {}), ("/opt/ml/model", 0, {"empty_folders": "/opt/ml/model"}), ("~/.models", 0, {})],
    ids=["many_files", "empty_folders", "hidden_in_home"],
)
def test_stale_model_copy_is_detected(run_job, directory, file_count, workload):
    run = run_job("resumes_in_task", "stale_copy", directory, str(file_count), workload=workload, **CONFIG).only_run
    assert (run["verdict"], run["cause"]) == ("wrong", "a model file is stale"), run
    assert "model.json holds 8 of the 12 rounds" in run["reason"]


@pytest.mark.parametrize(
    ("env", "verdict"),
    [({}, "failed"), pytest.param({"PYTHONHASHSEED": "7"}, "recovered", marks=pytest.mark.slow)],
    ids=["random_seed", "fixed_seed"],
)
def test_restarted_worker_has_new_hash_seed_unless_job_sets_it(run_job, env, verdict):
    workload = {"mounts": {"feature_library": str(JOBS / "feature_library")}, "env": env}
    run = run_job("resumes_in_task", "column_order", workload=workload, **CONFIG).only_run
    assert run["verdict"] == verdict, run
    assert "fork" in run["shortcuts"]
    assert ("feature_names mismatch" in run["reason"]) == (verdict == "failed")


@pytest.mark.slow
def test_twin_from_earlier_date_does_not_hide_data_leak(run_job, tmp_path):
    def run_on_date(date, **config):
        # The file simulates the clock: the cache key includes only its size and modification time.
        (tmp_path / "date").write_text(str(date))
        os.utime(tmp_path / "date", (0, 0))
        workload = {"mounts": {"date": str(tmp_path / "date")}}
        config = {**CONFIG, "folder": str(JOBS), **config}
        return run_job("resumes_in_task", "daily_rows", "date", workload=workload, **config).only_run

    # A kill before the first checkpoint causes no leak, so these runs have their twin's model.
    harmless_faults = [{"kind": "kill", "rank": 0, "at": {"round": 0}}]
    first_run, second_run = run_on_date(1, faults=harmless_faults), run_on_date(1, faults=harmless_faults)
    assert (first_run["verdict"], second_run["verdict"]) == ("recovered", "recovered")
    assert second_run.record.twin.metadata["started"] == first_run.record.twin.metadata["started"]

    run = run_on_date(2)
    assert (run["verdict"], run["cause"]) == ("wrong", "it trained on other rows"), run
    assert [twin.metadata["started"] > run.record.metadata["started"] for twin in run.record.twins] == [True] * 3
    assert judge_record(run.record).reason == run["reason"]
