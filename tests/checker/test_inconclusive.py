"""A run without evidence is `inconclusive`, and a harness failure is never attributed to the library."""

import pytest

from tests.record_builder import KILL, RESET


def test_missed_fault_is_inconclusive(create_faulted_run):
    judgement = create_faulted_run().inject_fault(landed=False).add_training().exit_job().judge_run()
    assert (judgement.verdict, judgement.faults[0].landed) == ("inconclusive", False)


def test_fault_without_evidence_is_inconclusive(create_faulted_run):
    assert (
        create_faulted_run().add_event("fault_fired", fault=0).add_training().exit_job().judge_run().verdict
        == "inconclusive"
    )


def test_one_missed_fault_among_several_is_inconclusive(create_run):
    run = create_run(KILL, RESET)
    run.create_twin().add_training().exit_job()
    assert (
        "fault 2"
        in run.add_failed_attempt().add_training(5, 25).inject_fault(1, landed=False).exit_job().judge_run().reason
    )


def test_fault_after_job_exit_is_inconclusive(create_faulted_run):
    judgement = (
        create_faulted_run()
        .add_training()
        .add_event("job_exit", status=0)
        .inject_fault()
        .add_event("finished")
        .judge_run()
    )
    assert judgement.verdict == "inconclusive"


def test_unreached_trigger_round_reports_last_round(create_faulted_run):
    assert "only as far as round 7" in create_faulted_run().add_training(planned=8).exit_job().judge_run().reason


def test_failure_before_fault_is_inconclusive_and_reported(create_faulted_run):
    judgement = create_faulted_run().add_log('Traceback:\n  File "job.py", line 1\nKeyError: 3').exit_job(1).judge_run()
    assert judgement.verdict == "inconclusive"
    assert judgement.reason.endswith("the job failed: KeyError: 3, at job.py:1")


def test_failed_twin_is_inconclusive_and_reported(create_run):
    run = create_run(KILL)
    run.create_twin().add_log('Traceback:\n  File "job.py", line 1\nKeyError: 3').exit_job(1)
    judgement = run.add_failed_attempt().exit_job(1).judge_run()
    assert (judgement.verdict, judgement.without_faults.verdict) == ("inconclusive", "failed")


def test_restarted_twin_is_inconclusive(create_run):
    run = create_run(KILL)
    run.create_twin().add_failed_attempt(fault=None).add_training(5, 25).exit_job()
    assert run.add_failed_attempt().add_training(5, 25).exit_job().judge_run().verdict == "inconclusive"


def test_different_model_without_metric_is_inconclusive(create_faulted_run):
    judgement = create_faulted_run().add_failed_attempt().add_training(5, 25, digest="other").exit_job().judge_run()
    assert judgement.verdict == "inconclusive"
    assert "add a `metric`" in judgement.reason


def test_faulted_job_without_training_or_verify_is_inconclusive(create_run):
    run = create_run(KILL)
    run.create_twin().exit_job()
    assert run.inject_fault().exit_job().judge_run().verdict == "inconclusive"


@pytest.mark.parametrize(("node", "verdict"), [("worker-2", "inconclusive"), ("worker-1", "recovered")])
def test_fault_on_worker_without_rank_is_inconclusive(create_run, node, verdict):
    run = create_run({"kind": "pause", "node": node, "for": "1s", "at": {"round": 10}}, cluster={"workers": 3})
    run.create_twin().add_training().exit_job()
    fits = run.start_attempt()
    assert (
        run.add_rounds(fits, 10).inject_fault().add_rounds(fits, 20).end_fits(fits).exit_job().judge_run().verdict
        == verdict
    )


def test_fault_after_all_trainings_is_reported_as_too_late(create_run):
    run = create_run({"kind": "kill", "node": "worker-1", "at": {"after": "1m"}})
    run.create_twin().add_training().exit_job()
    assert "when all training was over" in run.add_training().inject_fault().exit_job().judge_run().reason


def test_error_then_new_training_without_twin_is_inconclusive(create_run):
    run = create_run()
    fits = run.start_attempt()
    assert (
        run.add_rounds(fits, 7)
        .end_fits(fits, "raised", error="ValueError: x")
        .add_training()
        .exit_job()
        .judge_run()
        .verdict
        == "inconclusive"
    )


def test_kill_by_ray_memory_monitor_is_host_error(create_run):
    run = (
        create_run()
        .add_failed_attempt(fault=None)
        .add_log("ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.")
    )
    assert run.exit_job(1).judge_run().verdict == "error"


def test_total_timeout_is_inconclusive_not_hung(create_run):
    run = create_run()
    judgement = run.add_rounds(run.start_attempt(), 5).add_event("timeout", quiet=0).add_event("finished").judge_run()
    assert judgement.verdict == "inconclusive"
    assert "limits.total" in judgement.reason


@pytest.mark.parametrize("status", [0, 1])
def test_harness_error_has_highest_precedence(create_faulted_run, status):
    judgement = (
        create_faulted_run()
        .add_failed_attempt()
        .add_event("error", node="worker-0", message="Toxiproxy died")
        .exit_job(status)
        .judge_run()
    )
    assert (judgement.verdict, judgement.reason) == ("error", "worker-0: Toxiproxy died")


def test_twin_error_is_error(create_run):
    run = create_run(KILL)
    run.create_twin().add_event("error", message="a disk is full").add_event("finished")
    assert run.add_failed_attempt().add_training(5, 25).exit_job().judge_run().verdict == "error"


def test_missing_twin_is_error(create_run):
    assert create_run(KILL).add_failed_attempt().add_training(5, 25).exit_job().judge_run().verdict == "error"


def test_truncated_record_is_readable_and_is_error(create_run):
    run = create_run().add_training().add_event("job_exit", status=0)
    run.writer.append_text("events.jsonl", '{"t": 9, "kind": "fini')
    assert run.judge_run().verdict == "error"


def test_full_host_disk_is_error(create_run):
    run = create_run().add_log('Traceback:\n  File "job.py", line 1\nOSError: [Errno 28] No space left on device')
    assert run.exit_job(1).judge_run().verdict == "error"


@pytest.mark.parametrize("status", [0, 1])
def test_rank_killed_by_host_oom_killer_is_error(create_run, status):
    run = create_run().add_failed_attempt(fault=None).add_event("machine_out_of_memory", node="head")
    assert run.exit_job(status).judge_run().verdict == "error"


@pytest.mark.parametrize(("is_node_disk", "verdict"), [(False, "error"), (True, "failed")])
def test_full_disk_after_exec_is_job_failure_only_on_node_disk(create_run, is_node_disk, verdict):
    run = create_run({"kind": "exec", "node": "head", "command": "./meddle.sh", "at": {"after": "1s"}})
    run.create_twin().add_training().exit_job()
    run.inject_fault()
    if is_node_disk:
        run.add_event("node_disk_full", node="head")
    run.add_log('Traceback:\n  File "job.py", line 1\nOSError: [Errno 28] No space left on device')
    assert run.exit_job(1).judge_run().verdict == verdict


@pytest.mark.parametrize(
    "fault", [{"kind": "disk_full"}, {"kind": "exec", "node": "head", "command": "ln -s /dev/full model.json"}]
)
def test_write_error_caused_by_fault_is_job_failure(create_run, fault):
    run = create_run({**fault, "at": {"after": "1s"}})
    run.create_twin().add_training().exit_job()
    run.inject_fault()
    run.add_log('Traceback:\n  File "job.py", line 1\nOSError: [Errno 28] No space left on device')
    assert run.exit_job(1).judge_run().verdict == "failed"
