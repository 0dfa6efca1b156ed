"""Trainings are matched across the job runs of one record."""

import base64
import itertools

import pytest

from tests.record_builder import METRIC
from windthrow.node.protocol.provenance import BUCKET_COUNT
from windthrow.record.reader import Record
from windthrow.record.results import get_final_trainings

DRIVER_KILL = {"kind": "kill", "process": "driver", "at": {"round": 10}}
HEAD_KILL = {"kind": "kill", "node": "head", "at": {"round": 10}}
RETRY_WORKLOAD = {"retries": 2, "metric": METRIC}


@pytest.fixture
def create_retried_run(create_run):
    """A factory of runs whose twin completed `trainings`."""

    def create_builder(*trainings, faults=(DRIVER_KILL,)):
        run = create_run(*faults, workload=RETRY_WORKLOAD)
        twin = run.create_twin()
        for training in trainings or [{}]:
            twin.add_training(**training)
        twin.add_log("rmse=1").exit_job()
        return run

    return create_builder


def add_job_crash(run, at=10, fault=0, digest=None, **kwargs):
    """Kill the job at round `at`, and retry it."""
    return run.add_rounds(run.start_attempt(**kwargs), at).inject_fault(fault).retry_job()


def get_redone_rounds(judgement):
    return [recovery.rounds_redone for recovery in judgement.recoveries]


def read_final_trainings(run):
    record = Record(run.writer.directory)
    return get_final_trainings(record.history, get_final_trainings(record.twin.history))


@pytest.mark.parametrize("first_round", [0, 5])
def test_resumed_or_restarted_retry_is_recovered_with_cost(create_retried_run, first_round):
    judgement = add_job_crash(create_retried_run()).add_training(first_round, 30 - first_round).exit_job().judge_run()
    assert judgement.reason == "after 1 restart in 2 runs of the job, the model is identical to the twin's"
    assert (judgement.verdict, judgement.job_runs, get_redone_rounds(judgement)) == ("recovered", 2, [10 - first_round])
    assert judgement.recoveries[0].resume == pytest.approx(5, abs=0.1)
    assert "in run 1, the job was killed by SIGKILL; it was run again" in judgement.evidence


def test_successful_retry_without_failed_training_is_wrong(create_retried_run):
    judgement = add_job_crash(create_retried_run()).exit_job().judge_run()
    assert (judgement.verdict, judgement.cause) == ("wrong", "a training was never completed")


def test_retry_that_resumes_with_full_round_count_is_wrong(create_retried_run):
    assert (
        add_job_crash(create_retried_run()).add_training(5, 30, digest="longer").exit_job().judge_run().cause
        == "rounds were added"
    )


def test_model_finished_after_job_failure_is_not_final(create_retried_run):
    run = create_retried_run()
    fits = run.start_attempt()
    run.add_rounds(fits, 10).inject_fault().add_event("job_failed", status=-9).add_rounds(fits, 20).end_fits(fits)
    run.start_attempt()
    judgement = run.add_event("job_start", pid=6).add_training().exit_job().judge_run()
    assert (judgement.verdict, judgement.restarts, get_redone_rounds(judgement)) == ("recovered", 1, [30])


@pytest.mark.parametrize(("first_round", "redone_rounds"), [(None, []), (0, [30]), (25, [5])])
def test_retry_after_finished_training_may_keep_or_repeat_it(create_retried_run, first_round, redone_rounds):
    run = create_retried_run().add_training().inject_fault().retry_job()
    if first_round is not None:
        run.add_training(first_round, 30 - first_round)
    judgement = run.exit_job().judge_run()
    assert (judgement.verdict, get_redone_rounds(judgement), len(read_final_trainings(run))) == (
        "recovered",
        redone_rounds,
        1,
    )


def create_fold_data(number):
    """Return the row fingerprint of fold `number`. All folds have the same row count."""
    buckets = base64.b64encode(bytes([number]) * 2 * BUCKET_COUNT).decode()
    return {"data": {"kind": "rows", "buckets": buckets, "sample": "", "features": number}}


LOOP_VARIANTS = {
    "by parameters": lambda number: {"params": f"p{number}"},
    "by number of rows": lambda number: {"rows": 500 + number},
    "by rows": create_fold_data,
    "by seed": lambda number: {},
}


@pytest.mark.parametrize("get_options", LOOP_VARIANTS.values(), ids=LOOP_VARIANTS)
@pytest.mark.parametrize("failed_index", range(4))
@pytest.mark.parametrize("is_resumable", [False, True], ids=["does all again", "skips what is done"])
@pytest.mark.parametrize("is_random", [False, True], ids=["same models", "random models"])
def test_finished_trainings_pass_and_are_counted_once(
    create_retried_run, get_options, failed_index, is_resumable, is_random
):
    model_ids = itertools.count()

    def get_training_options(number):
        return {**get_options(number), "digest": f"model{next(model_ids) if is_random else number}"}

    run = create_retried_run(*map(get_training_options, range(4)))
    for number in range(failed_index):
        run.add_training(**get_training_options(number))
    add_job_crash(run, **get_training_options(failed_index))
    for number in range(failed_index * is_resumable, 4):
        run.add_training(**get_training_options(number))
    judgement = run.add_log("rmse=1").exit_job().judge_run()
    assert (judgement.verdict, judgement.restarts, len(read_final_trainings(run))) == ("recovered", 1, 4)
    assert get_redone_rounds(judgement) == [10 + 30 * failed_index * (not is_resumable)]
    assert ("identical" in judgement.reason) is not is_random


FOLDS = [{**create_fold_data(number), "digest": f"fold{number}"} for number in range(3)]


def test_repeated_fold_does_not_replace_failed_fold(create_retried_run):
    run = add_job_crash(create_retried_run(*FOLDS[:2]).add_training(**FOLDS[0]), **FOLDS[1]).add_training(**FOLDS[0])
    assert run.exit_job().judge_run().cause == "a training was never completed"


def test_repeated_fold_does_not_replace_skipped_fold(create_retried_run):
    run = (
        add_job_crash(create_retried_run(*FOLDS).add_training(**FOLDS[0]), **FOLDS[1])
        .add_training(**FOLDS[0])
        .add_training(**FOLDS[1])
    )
    assert run.exit_job().judge_run().cause == "a training is missing"


def test_each_fold_matches_its_restart_when_repeat_also_fails(create_retried_run):
    run = create_retried_run(*FOLDS, faults=[DRIVER_KILL, {**DRIVER_KILL, "at": {"round": 3}}]).add_training(**FOLDS[0])
    add_job_crash(add_job_crash(run, **FOLDS[1]), at=3, fault=1, **FOLDS[0])
    for fold in FOLDS:
        run.add_training(**fold)
    assert (
        run.exit_job().judge_run().reason
        == "after 2 restarts in 3 runs of the job, the model is identical to the twin's"
    )
    assert all(
        len({attempt.fit_start.data.buckets for attempt in training.attempts}) == 1
        for training in read_final_trainings(run)
    )


def test_search_restarted_with_new_parameters_is_recovered(create_retried_run):
    def get_trial_options(number):
        return {"params": f"p{number}", "planned": 20 + number, "digest": f"model{number}"}

    run = (
        add_job_crash(
            create_retried_run(get_trial_options(0), get_trial_options(1)).add_training(**get_trial_options(2)),
            **get_trial_options(3),
        )
        .add_training(**get_trial_options(4))
        .add_training(**get_trial_options(5))
    )
    assert (run.add_log("rmse=1").exit_job().judge_run().verdict, len(read_final_trainings(run))) == ("recovered", 2)


def test_repeated_training_on_fewer_workers_is_not_degraded(create_retried_run):
    run = (
        create_retried_run().add_training(world=1, rows=1000, digest="other").inject_fault().retry_job().add_training()
    )
    assert run.exit_job().judge_run().verdict == "recovered"


def test_metric_comes_from_last_job_run(create_retried_run):
    assert (
        add_job_crash(create_retried_run().add_log("rmse=1")).add_training(digest="other").exit_job().judge_run().metric
        is None
    )
    run = (
        add_job_crash(create_retried_run().add_log("rmse=9"))
        .add_training(digest="other")
        .add_log("rmse=1", "worker-0", "workers")
    )
    assert run.exit_job().judge_run().metric == 1


def test_failure_cause_comes_from_last_job_run(create_retried_run):
    run = create_retried_run().add_failed_attempt().add_log("RuntimeError: a worker died").retry_job(1)
    judgement = run.add_log("ValueError: the checkpoint is torn").exit_job(1).judge_run()
    assert judgement.reason == "ValueError: the checkpoint is torn; that was run 2 of the job"
    assert judgement.cause == "ValueError: the checkpoint is torn"
    no_output_judgement = (
        create_retried_run()
        .add_failed_attempt()
        .add_log("RuntimeError: a worker died")
        .retry_job(1)
        .exit_job(3)
        .judge_run()
    )
    assert no_output_judgement.cause == "the job exited with status 3"


@pytest.mark.parametrize(("retries", "reason"), [(0, "`workload.retries` is 0"), (1, "the head was not replaced")])
def test_job_lost_with_head_fails_and_reports_why_not_retried(create_run, retries, reason):
    run = create_run(HEAD_KILL, workload={"retries": retries})
    run.create_twin().add_training().exit_job()
    judgement = run.add_rounds(run.start_attempt(), 10).inject_fault().exit_job(None).judge_run()
    assert (judgement.verdict, judgement.reason) == ("failed", "the job was lost with its node")
    assert f"the job was not run again, because {reason}" in judgement.evidence


def test_retry_without_faults_passes_and_reports_restart(create_run):
    run = create_run(workload=RETRY_WORKLOAD)
    fits = run.start_attempt()
    judgement = (
        run.add_rounds(fits, 10)
        .end_fits(fits, "raised", error="OSError")
        .retry_job(1)
        .add_training()
        .exit_job()
        .judge_run()
    )
    assert judgement.verdict == "passed"
    assert judgement.reason == "30 rounds on 2 ranks, after 1 restart in 2 runs of the job"


def test_job_run_killed_by_host_oom_killer_is_error(create_retried_run):
    run = create_retried_run().add_event("machine_out_of_memory").retry_job()
    assert (
        run.add_rounds(run.start_attempt(), 10).advance_time(10).inject_fault().exit_job(-9).judge_run().verdict
        == "error"
    )


def test_hang_in_retry_ignores_detection_time_of_previous_run(create_retried_run):
    run = create_retried_run().add_failed_attempt().add_event("notice_due", fault=0, seconds=600).retry_job(1)
    judgement = run.add_idle_samples(100).add_event("stall", seconds=100, window=90).add_event("finished").judge_run()
    assert (judgement.verdict, judgement.reason) == ("hung", "no progress for 100s")


def test_retry_loading_data_makes_progress(create_retried_run):
    run = add_job_crash(create_retried_run()).add_idle_samples(200, cpu=1)
    assert Record(run.writer.directory).history.get_idle_period().seconds == 0
