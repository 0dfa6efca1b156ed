"""A job may stop its trainings. That never hides a failure caused by a fault or a library."""

import pytest

from tests.record_builder import KILL, RESET_ERROR

PAUSE = {"kind": "pause", "rank": 1, "at": {"round": 10}}


def prune_trial(run, fits):
    return run.end_fits(fits[:1], "raised", error="Pruned: poor", on_purpose=True).end_fits(
        fits[1:], "raised", error=RESET_ERROR
    )


def kill_actors(run, fits):
    return run.add_event("stop_asked", call="ray.kill").end_fits(fits, "gone")


def kill_actors_with_late_detection(run, fits):
    return (
        run.add_event("stop_asked", call="ray.kill")
        .end_fits(fits[:1], "raised", error=RESET_ERROR)
        .end_fits(fits[1:], "gone")
    )


def cancel_tasks(run, fits):
    return run.add_event("stop_asked", call="ray.cancel").end_fits(fits, "raised", error="KeyboardInterrupt: ")


def leave_running(run, fits):
    return run


parametrize_stop = pytest.mark.parametrize(
    "stop_fits", [prune_trial, kill_actors, kill_actors_with_late_detection, cancel_tasks, leave_running]
)


def add_stopped_attempt(run, stop_fits, has_fault=False, **kwargs):
    fits = run.start_attempt(**kwargs)
    run.add_rounds(fits, 10)
    return stop_fits(run.inject_fault() if has_fault else run, fits)


@parametrize_stop
@pytest.mark.parametrize("params", ["a", "other"])
def test_stopped_training_is_not_lost_finished_or_restarted(create_run, stop_fits, params):
    judgement = add_stopped_attempt(create_run(), stop_fits).add_training(params=params).exit_job().judge_run()
    assert (judgement.verdict, judgement.restarts) == ("passed", 0)
    assert judgement.reason == "30 rounds on 2 ranks, and the job stopped 1 more itself"


@parametrize_stop
def test_job_with_stopped_training_recovers_from_fault_in_another(create_run, stop_fits):
    run = create_run(KILL)
    add_stopped_attempt(run.create_twin().add_training(), stop_fits, params="poor").exit_job()
    judgement = (
        add_stopped_attempt(run.add_failed_attempt().add_training(5, 25), stop_fits, params="poor")
        .exit_job()
        .judge_run()
    )
    assert (judgement.verdict, judgement.restarts) == ("recovered", 1)


@parametrize_stop
def test_fault_in_training_that_twin_also_stops_is_recovered(create_run, stop_fits):
    run = create_run(PAUSE)
    add_stopped_attempt(run.create_twin(), stop_fits, params="poor").add_training().exit_job()
    judgement = add_stopped_attempt(run, stop_fits, has_fault=True, params="poor").add_training().exit_job().judge_run()
    assert (judgement.verdict, judgement.restarts) == ("recovered", 0)


@parametrize_stop
def test_watchdog_that_abandons_paused_training_is_wrong(create_run, stop_fits):
    run = create_run(PAUSE)
    run.create_twin().add_training(params="big").exit_job()
    judgement = (
        add_stopped_attempt(run, stop_fits, has_fault=True, params="big")
        .add_training(params="fallback")
        .exit_job()
        .judge_run()
    )
    assert (judgement.verdict, judgement.cause) == ("wrong", "a training was never completed")
    assert "at round 10 of 30" in judgement.reason


@parametrize_stop
@pytest.mark.parametrize("first_round", [0, 5])
def test_watchdog_stop_and_retry_count_as_restart(create_run, stop_fits, first_round):
    run = create_run(PAUSE)
    run.create_twin().add_training().exit_job()
    judgement = (
        add_stopped_attempt(run, stop_fits, has_fault=True)
        .add_training(first_round, 30 - first_round)
        .exit_job()
        .judge_run()
    )
    assert (judgement.verdict, judgement.restarts) == ("recovered", 1)


def test_slow_attempt_may_overlap_its_retry(create_run):
    run = create_run(PAUSE)
    run.create_twin().add_training().exit_job()
    slow_fits = run.start_attempt()
    assert (
        run.add_rounds(slow_fits, 10)
        .inject_fault()
        .add_training()
        .add_rounds(slow_fits, 1)
        .exit_job()
        .judge_run()
        .verdict
        == "recovered"
    )


@parametrize_stop
@pytest.mark.parametrize("has_warm_up", [False, True])
def test_job_that_finishes_only_warm_up_is_wrong(create_run, stop_fits, has_warm_up):
    run = create_run().add_training(planned=2, local=True) if has_warm_up else create_run()
    judgement = add_stopped_attempt(run, stop_fits).exit_job().judge_run()
    assert judgement.verdict == "wrong"
    assert "finished no distributed training" in judgement.reason


def test_stop_after_rank_death_is_wrong(create_run):
    run = (
        create_run()
        .add_training(params="other")
        .add_failed_attempt(fault=None)
        .add_event("stop_asked", call="Client.restart")
    )
    assert run.exit_job().judge_run().verdict == "wrong"


def test_stop_before_training_start_does_not_apply_to_it(create_run):
    run = (
        create_run()
        .add_training(params="other")
        .add_event("stop_asked", call="ray.kill")
        .add_failed_attempt(fault=None)
    )
    assert run.exit_job().judge_run().verdict == "wrong"


def test_stop_does_not_hide_library_error_in_other_training(create_run):
    run = create_run().add_training(params="other")
    fits = run.start_attempt()
    run.add_rounds(fits, 3).add_event("stop_asked", call="ray.kill").end_fits(fits, "raised", error=RESET_ERROR)
    assert run.exit_job().judge_run().verdict == "wrong"


def test_stop_does_not_hide_later_kill(create_run):
    run = create_run(KILL)
    add_stopped_attempt(run.create_twin().add_training(params="other"), kill_actors).exit_job()
    fits = run.add_training(params="other").start_attempt()
    run.add_rounds(fits, 10).add_event("stop_asked", call="ray.kill").inject_fault().end_fits(fits, "gone")
    assert run.exit_job().judge_run().verdict == "wrong"


def test_cancellation_completing_after_fault_is_stop_by_job(create_run):
    run = create_run(PAUSE)
    add_stopped_attempt(run.create_twin(), cancel_tasks, params="poor").add_training().exit_job()
    fits = run.start_attempt(params="poor")
    run.add_rounds(fits, 10).add_event("stop_asked", call="ray.cancel").inject_fault().end_fits(
        fits, "raised", error="KeyboardInterrupt: "
    )
    judgement = run.add_training().exit_job().judge_run()
    assert (judgement.verdict, judgement.restarts) == ("recovered", 0)
