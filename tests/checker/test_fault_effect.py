"""A fault that cannot affect the job makes the run inconclusive."""

import pytest

THREE_WORKERS = {"cluster": {"workers": 3}}
TRIGGERS = [{"after": "1s"}, {"log": "loaded"}]
WORKER_2_FAULTS = [
    {"kind": "kill", "node": "worker-2"},
    {"kind": "pause", "node": "worker-2", "for": "2s"},
    {"kind": "kill", "node": "worker-2", "process": "raylet"},
    {"kind": "partition", "node": "worker-2", "traffic": "all"},
    {"kind": "latency", "between": ["head", "worker-2"], "traffic": "control", "delay": "1s"},
    {"kind": "partition", "between": ["worker-0", "worker-2"], "traffic": "all"},
]
NODE_KILL = {"kind": "kill", "node": "worker-2", "at": {"log": "loaded"}}


def add_task(run, node="worker-2", is_finished=True):
    task_id = f"work{next(run.ids)}"
    run.add_event("work_start", node=node, fit=task_id)
    return run.add_event("work_end", node=node, fit=task_id) if is_finished else run


@pytest.mark.parametrize("trigger", TRIGGERS)
@pytest.mark.parametrize("fault", [*WORKER_2_FAULTS, {"kind": "pause", "process": "gcs", "for": "2s"}])
def test_worker_fault_is_ineffective_for_head_only_job(create_run, fault, trigger):
    run = create_run({**fault, "at": trigger}, **THREE_WORKERS)
    add_task(run.create_twin(), "head").add_training(node="head").exit_job()
    judgement = add_task(run.inject_fault(), "head").add_training(node="head").exit_job().judge_run()
    assert judgement.verdict == "inconclusive"
    assert "ran nothing on any worker: call `ray.init()` without an address" in judgement.reason


def test_driver_fault_affects_head_only_job(create_run):
    run = create_run({"kind": "pause", "process": "driver", "for": "2s", "at": {"after": "1s"}})
    run.create_twin().add_training(node="head").exit_job()
    assert run.inject_fault().add_training(node="head").exit_job().judge_run().verdict == "recovered"


@pytest.mark.parametrize("trigger", TRIGGERS)
@pytest.mark.parametrize("fault", WORKER_2_FAULTS)
@pytest.mark.parametrize(("has_task", "verdict"), [(False, "inconclusive"), (True, "recovered")])
def test_fault_on_node_without_rank_is_effective_if_it_runs_task(create_run, fault, trigger, has_task, verdict):
    run = create_run({**fault, "at": trigger}, **THREE_WORKERS)
    run.create_twin().add_training().exit_job()
    judgement = (
        add_task(run, "worker-2" if has_task else "worker-0", is_finished=False)
        .inject_fault()
        .add_training()
        .exit_job()
        .judge_run()
    )
    assert judgement.verdict == verdict
    assert has_task or "no work or data on worker-2, then or later; target worker-0 and worker-1" in judgement.reason


def test_loss_of_unused_node_is_effective_if_twin_used_it(create_run):
    run = create_run(NODE_KILL, **THREE_WORKERS)
    add_task(run.create_twin()).add_training().exit_job()
    assert run.inject_fault().add_training().exit_job().judge_run().verdict == "recovered"


@pytest.mark.parametrize(("node", "verdict"), [("head", "inconclusive"), ("worker-0", "recovered")])
def test_loss_of_finished_node_is_effective_only_if_work_remains(create_run, node, verdict):
    run = create_run(NODE_KILL, **THREE_WORKERS)
    add_task(run.create_twin()).add_training(node=node).exit_job()
    assert add_task(run).inject_fault().add_training(node=node).exit_job().judge_run().verdict == verdict


@pytest.mark.parametrize(("has_data", "verdict"), [(False, "inconclusive"), (True, "recovered")])
def test_round_fault_on_node_without_rank_is_effective_if_it_has_data(create_run, has_data, verdict):
    run = create_run({**NODE_KILL, "at": {"round": 10}}, **THREE_WORKERS)
    run.create_twin().add_training(node="worker-2").exit_job()
    fits = add_task(run, is_finished=not has_data).start_attempt()
    assert (
        run.add_rounds(fits, 10).inject_fault().add_rounds(fits, 20).end_fits(fits).exit_job().judge_run().verdict
        == verdict
    )


def test_failure_from_second_fault_is_not_attributed_to_first(create_run):
    run = create_run(
        {**NODE_KILL, "at": {"round": 5}}, {"kind": "kill", "rank": 1, "at": {"round": 10}}, **THREE_WORKERS
    )
    run.create_twin().add_training().exit_job()
    fits = run.start_attempt()
    run.add_rounds(fits, 5).inject_fault(0).add_rounds(fits, 5).inject_fault(1).end_fits(fits, "gone")
    assert (
        run.add_training(5, 25)
        .exit_job()
        .judge_run()
        .reason.startswith("fault 1 (kill worker-2 at round 5) hit no rank")
    )


def test_spark_tasks_are_read_from_executor_logs(create_run):
    run = create_run(NODE_KILL, cluster={"workers": 3, "engine": "spark"})
    run.create_twin().add_training().exit_job()
    run.add_log("INFO Executor: Running task 0.0 in stage 1.0 (TID 1)", "worker-2", "workers")
    assert run.inject_fault().add_training().exit_job().judge_run().verdict == "recovered"


@pytest.mark.parametrize(
    ("log_line", "verdict"), [("serving S3", "inconclusive"), ("10.78.0.1 PUT /a/b 200", "recovered")]
)
def test_s3_fault_is_ineffective_if_job_never_uses_s3(create_run, log_line, verdict):
    run = create_run({"kind": "kill", "node": "s3", "at": {"round": 10}}, services=["s3"])
    run.create_twin().add_training().add_log(log_line, node="s3", source="requests").exit_job()
    fits = run.start_attempt()
    judgement = run.add_rounds(fits, 10).inject_fault().add_rounds(fits, 20).end_fits(fits).exit_job().judge_run()
    assert (judgement.verdict, "never used S3" in judgement.reason) == (verdict, verdict == "inconclusive")
