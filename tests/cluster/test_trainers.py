"""The built-in trainers under faults, on their data."""

import json

import pytest

from windthrow.engines import TRAINERS

slow = pytest.mark.slow
KILL = {"kind": "kill", "rank": 1, "at": {"round": 10}}
RESET = {"kind": "reset", "ranks": [0, 1], "at": {"round": 10}}
RAY_TRAINERS = [name for name, trainer in TRAINERS.items() if trainer.engine == "ray"]


@pytest.fixture
def run_trainer(run_scenario):
    def run_with_faults(trainer, *faults, config=(), **workload):
        stack = "ray-2.9" if trainer.endswith("_ray") else TRAINERS[trainer].stack
        scenario = {"stack": stack, "workload": {"trainer": trainer, **workload}, "faults": faults, **dict(config)}
        return run_scenario(json.dumps(scenario, indent=1))

    return run_with_faults


@pytest.mark.parametrize(
    "trainer", [pytest.param(name, marks=[] if name == "xgboost_ray" else slow) for name in RAY_TRAINERS]
)
def test_trainer_recovers_from_reset_then_kill_during_recovery(run_trainer, trainer):
    recovery_kill = {**KILL, "at": {"round": 10, "attempt": 2}}
    run = run_trainer(trainer, RESET, recovery_kill, restarts=2, rounds=15).only_run
    assert (run["verdict"], run["restarts"]) == ("recovered", 2)
    assert [attempt.completed_rounds for attempt in run.record.history.attempts] == [10, 10, 15]
    assert all(0 <= recovery["rounds_redone"] <= 10 for recovery in run["recoveries"])
    # After the kill, lightgbm_ray leaves the other rank's thread spinning, so that rank never notices.
    notice_flags = [
        recovery["notice"] < recovery["resume"] for recovery in run["recoveries"] if recovery["notice"] is not None
    ]
    assert notice_flags == [True] * (1 if trainer == "lightgbm_ray" else 2)


@pytest.mark.parametrize("trainer", ["xgboost_dask", pytest.param("xgboost_spark", marks=slow)])
def test_probe_detects_ranks_in_dask_threads_and_spark_forks(run_trainer, trainer):
    run = run_trainer(trainer, KILL, restarts=1, rounds=15).only_run
    assert (run["verdict"], run["recoveries"][0]["rounds_redone"]) == ("recovered", 10)
    first_attempt, second_attempt = run.record.history.attempts
    assert (first_attempt.completed_rounds, second_attempt.completed_rounds) == (10, 15)
    assert {(fit.node, fit.start.world) for fit in first_attempt.fits} == {("worker-0", 2), ("worker-1", 2)}


def test_agent_and_probe_run_on_python_3_8(run_trainer):
    run = run_trainer("xgboost_ray", RESET, config={"stack": "ray-2021"}, rounds=15).only_run
    assert (run["verdict"], run["faults"][0]["landed"], run.record.metadata["python"]) == ("failed", True, "3.8")
    assert "Allreduce failed" in run["reason"]
    assert [twin.history.attempts[-1].completed_rounds for twin in run.record.twins] == [15]


@slow
@pytest.mark.parametrize(
    ("trainer", "storage"),
    [
        ("xgboost_dask", "bucket"),
        ("lightgbm_dask", "shared"),
        ("xgboost_spark", "bucket"),
        ("ray_train_xgboost", "bucket"),
    ],
)
def test_restart_resumes_from_latest_remaining_checkpoint(run_trainer, trainer, storage):
    prefix = "$WINDTHROW_BUCKET/" if storage == "bucket" else ""
    delete_fault = {"kind": "corrupt", "path": f"{prefix}checkpoints/round-*", "how": "delete", "at": {"round": 10}}
    # After a kill, lightgbm.dask hangs and never restarts.
    faults = [KILL] if trainer in RAY_TRAINERS else [delete_fault, RESET if trainer == "lightgbm_dask" else KILL]
    config = {"services": ["s3"] if storage == "bucket" else []}
    run = run_trainer(trainer, *faults, config=config, restarts=1, rounds=15, checkpoints_in=storage).only_run
    assert run["verdict"] == "recovered", run
    assert run["recoveries"][-1]["rounds_redone"] in ((0, 5) if trainer in RAY_TRAINERS else (5,))
    assert ("GET /windthrow/" in run.read_output("requests")) == (storage == "bucket")


def test_failure_without_restarts_reports_library_errno(run_trainer):
    result = run_trainer("lightgbm_ray", RESET)
    assert (result.only_run["verdict"], result.cli_exit_code) == ("failed", 1)
    assert "Connection reset by peer (code: 104)" in result.only_run["reason"]


@slow
@pytest.mark.parametrize("trainer", RAY_TRAINERS)
@pytest.mark.parametrize("fault", [KILL, RESET], ids=["kill", "reset"])
@pytest.mark.parametrize(("restarts", "verdict"), [(1, "recovered"), (0, "failed")])
def test_single_fault_is_fatal_only_without_restart(run_trainer, trainer, fault, restarts, verdict):
    run = run_trainer(trainer, fault, restarts=restarts).only_run
    assert (run["verdict"], run["restarts"]) == (verdict, restarts)
    assert restarts or run["cause"].startswith(
        "a rank was killed" if fault is KILL else ("LightGBMError", "XGBoostError")
    )


def test_unreached_round_is_inconclusive(run_trainer):
    result = run_trainer("lightgbm_ray", {**RESET, "at": {"round": 500}})
    assert (result.only_run["verdict"], result.cli_exit_code) == ("inconclusive", 3)
    assert "only as far as round 29" in result.only_run["reason"]


@slow
@pytest.mark.parametrize(("trainer", "redone_rounds"), [("ray_train_xgboost", 10), ("xgboost_ray", 9)])
def test_restart_without_checkpoints_is_recovered(run_trainer, trainer, redone_rounds):
    delay_fault = {"kind": "exec", "node": "head", "command": "sleep 5", "at": KILL["at"]}
    run = run_trainer(trainer, delay_fault, KILL, restarts=1, checkpoint_every=0).only_run
    assert (run["verdict"], run["recoveries"][0]["rounds_redone"]) == ("recovered", redone_rounds)


@slow
@pytest.mark.parametrize("trainer", TRAINERS)
def test_warm_start_with_synchronized_early_stopping_passes(run_trainer, trainer):
    checkpoint_options = {"checkpoint_every": 100} if trainer in RAY_TRAINERS else {}
    run = run_trainer(trainer, warm_start=3, rounds=300, early_stopping=2, **checkpoint_options).only_run
    assert run["verdict"] == "passed"
    assert "stopped early" in run["reason"]
    assert run.record.history.attempts[-1].first_round == 3


@slow
def test_elastic_ray_train_continues_with_fewer_workers(run_trainer):
    node_kill = {"kind": "kill", "node": "worker-1", "at": {"round": 10}}
    assert (
        run_trainer("ray_train_xgboost", node_kill, restarts=1, elastic=True, rounds=15).only_run["verdict"]
        == "degraded"
    )


@slow
@pytest.mark.parametrize(
    ("trainer", "fault"),
    [
        ("xgboost_ray", {"kind": "kill", "node": "worker-1", "replace_after": "0s", "at": {"phase": "connect"}}),
        ("lightgbm_ray", {**KILL, "at": {"phase": "connect"}}),
        ("lightgbm_ray", {**KILL, "at": {"round": 10, "hold": False}}),
    ],
)
def test_trainer_recovers_from_kill_at_connect_or_without_hold(run_trainer, trainer, fault):
    run = run_trainer(trainer, fault, restarts=1, rounds=60).only_run
    assert (run["verdict"], run["restarts"]) == ("recovered", 1)


@slow
@pytest.mark.parametrize("process", ["driver", "gcs"])
def test_killing_driver_or_gcs_fails_job(run_trainer, process):
    run = run_trainer("xgboost_ray", {"kind": "kill", "process": process, "at": {"round": 10}}, restarts=1).only_run
    assert run["verdict"] == "failed"


@slow
@pytest.mark.parametrize(
    ("trainer", "task", "layout"),
    [
        ("xgboost_ray", "ranking", "skewed"),
        ("ray_train_xgboost", "binary", "one_empty"),
        ("lightgbm_ray", "multiclass", "class_missing"),
        ("ray_train_lightgbm", "ranking", "label_sorted"),
        ("xgboost_dask", "ranking", "even"),
        ("lightgbm_dask", "ranking", "skewed"),
        ("xgboost_spark", "multiclass", "even"),
    ],
)
def test_each_task_and_layout_passes(run_trainer, trainer, task, layout):
    run = run_trainer(trainer, rounds=5, data={"task": task, "layout": layout}).only_run
    assert run["verdict"] == "passed"
    assert run["metric"] > 0


@slow
def test_training_on_user_csv_passes(run_trainer, tmp_path):
    rows = (f"{index % 7},{'ab'[index % 2]},{'yes' if index % 7 > 3 else 'no'}" for index in range(500))
    (tmp_path / "my rows.csv").write_text("\ufeffsize [m],kind,sold\r\n" + "\r\n".join(rows))
    run = run_trainer(
        "xgboost_ray", data={"path": str(tmp_path / "my rows.csv"), "label": "sold", "task": "binary"}
    ).only_run
    assert run["verdict"] == "passed"
    assert run["metric"] < 0.1


@slow
def test_unreadable_data_is_input_error(run_trainer, tmp_path):
    (tmp_path / "rows.parquet").write_text("not Parquet")
    result = run_trainer("xgboost_ray", data={"path": str(tmp_path / "rows.parquet")})
    assert result.cli_exit_code == 2
    assert "workload.data" in result.stderr_text


@slow
def test_reset_affects_only_adjacent_xgboost_ranks_and_reports_miss(run_trainer):
    faults = [{**RESET, "ranks": [2, 3]}, {**RESET, "ranks": [1, 3], "at": {"round": 12}}]
    run = run_trainer("xgboost_dask", *faults, config={"cluster": {"workers": 5}}, restarts=2, rounds=15).only_run
    assert [fault["landed"] for fault in run["faults"]] == [True, False]
    assert (run["verdict"], run["restarts"]) == ("inconclusive", 1)
    assert "only neighbouring ranks" in run["reason"]
