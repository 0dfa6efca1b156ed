"""Healthy jobs never get a failing verdict."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.record_builder import KILL, METRIC, RESET_ERROR, RecordBuilder


def test_fault_free_run_passes(create_run):
    judgement = create_run().add_training().exit_job().judge_run()
    assert (judgement.verdict, judgement.reason, judgement.as_expected) == ("passed", "30 rounds on 2 ranks", True)


def test_job_without_training_passes_with_no_model_checked(create_run):
    judgement = create_run().exit_job().judge_run()
    assert judgement.verdict == "passed"
    assert "no model was checked" in judgement.reason


def test_consecutive_fits_are_not_restarts(create_run):
    judgement = (
        create_run()
        .add_training(planned=3, local=True)
        .add_training()
        .add_training()
        .add_training(planned=7)
        .exit_job()
        .judge_run()
    )
    assert (judgement.verdict, judgement.restarts) == ("passed", 0)


def test_resume_with_identical_model_is_recovered(create_faulted_run):
    judgement = create_faulted_run().add_failed_attempt().add_training(first=5, planned=25).exit_job().judge_run()
    assert (judgement.verdict, judgement.restarts) == ("recovered", 1)
    assert "identical" in judgement.reason


def test_restart_from_round_0_is_recovered(create_faulted_run):
    judgement = create_faulted_run().add_failed_attempt().add_training().exit_job().judge_run()
    assert (judgement.verdict, judgement.recoveries[0].rounds_redone) == ("recovered", 10)


def test_equivalent_model_is_recovered(create_faulted_run):
    run = (
        create_faulted_run("rmse=0.330", workload={"metric": METRIC})
        .add_failed_attempt()
        .add_training(5, 25, digest="other")
        .add_log("rmse=0.350")
    )
    judgement = run.exit_job().judge_run()
    assert (judgement.verdict, judgement.metric, judgement.twin_metric) == ("recovered", 0.35, 0.33)


def test_early_stopping_after_resume_loses_no_rounds(create_faulted_run):
    run = (
        create_faulted_run("rmse=1", workload={"metric": METRIC})
        .add_failed_attempt()
        .add_training(5, 25, stop=18, digest="other", early_stopping=True)
        .add_log("rmse=1")
    )
    assert run.exit_job().judge_run().verdict == "recovered"


def test_lightgbm_ray_first_finisher_may_end_other_ranks(create_run):
    run = create_run()
    first_fit, second_fit = run.start_attempt(first_finisher_wins=True)
    run.add_rounds([first_fit, second_fit], 12).end_fits([first_fit]).end_fits(
        [second_fit], "raised", error=RESET_ERROR
    )
    judgement = run.exit_job().judge_run()
    assert (judgement.verdict, judgement.reason) == ("passed", "12 rounds on 2 ranks, stopped early")


def test_concurrent_trials_are_matched_with_their_restarts(create_run):
    run = create_run(KILL)
    run.create_twin().add_training(params="a", digest="a").add_training(params="b", digest="b").add_training(
        params="c", digest="c"
    ).exit_job()
    fits_a, fits_b = run.start_attempt(params="a"), run.start_attempt(params="b")
    run.add_rounds(fits_a + fits_b, 10).inject_fault().end_fits(fits_a, "gone")
    run.add_training(params="c", digest="c").add_training(5, 25, params="a", digest="a").add_rounds(
        fits_b, 20
    ).end_fits(fits_b, digest="b")
    judgement = run.exit_job().judge_run()
    assert (judgement.verdict, judgement.restarts) == ("recovered", 1)


def test_trial_stopped_by_tune_is_not_interrupted(create_run):
    run = create_run().add_training()
    fits = run.start_attempt(params="poor")
    run.add_rounds(fits, 4).add_event("trial_stopped").end_fits(fits, "gone")
    assert run.exit_job().judge_run().verdict == "passed"


def test_trial_stop_may_be_reported_after_fit_end(create_run):
    run = create_run().add_training()
    fits = run.start_attempt(params="poor")
    run.add_rounds(fits, 4).advance_time(1).end_fits(fits, "gone").add_event("trial_stopped", after=-0.5).advance_time(
        1
    )
    assert run.exit_job().judge_run().verdict == "passed"


def test_trial_stopped_at_job_exit_is_not_interrupted(create_run):
    run = create_run().add_training()
    assert (
        run.add_rounds(run.start_attempt(params="poor"), 4).add_event("trial_stopped").exit_job().judge_run().verdict
        == "passed"
    )


@pytest.mark.parametrize(("is_same_group", "restart_count"), [(True, 0), (False, 1)])
def test_collective_that_fails_during_connect_counts_as_attempt(create_faulted_run, is_same_group, restart_count):
    run = (
        create_faulted_run()
        .add_event("connect", library="lightgbm", group="first", node="worker-0", pid=3)
        .inject_fault()
    )
    judgement = run.add_training(group="first" if is_same_group else "second").exit_job().judge_run()
    assert (judgement.verdict, judgement.restarts) == ("recovered", restart_count)


def test_late_connect_event_is_not_separate_attempt(create_faulted_run):
    run = create_faulted_run()
    fits = run.start_attempt(group="first")
    run.add_event("connect", library="lightgbm", after=-0.015, group="first", node="worker-1", pid=3).add_rounds(
        fits, 10
    ).inject_fault().end_fits(fits, "gone")
    assert run.add_training(5, 25).exit_job().judge_run().restarts == 1


def test_fallback_from_rejected_parameter_passes(create_run):
    run = create_run()
    run.end_fits(run.start_attempt(params="gpu", local=True), "raised", error="XGBoostError: no GPU")
    assert run.add_training().exit_job().judge_run().verdict == "passed"


def test_incremental_training_may_resume_from_earlier_call(create_run):
    run = create_run(KILL, workload={"metric": METRIC})
    twin = run.create_twin()
    for first_round in range(0, 20, 4):
        twin.add_training(first_round, 4, digest=f"twin{first_round}")
    twin.add_log("rmse=1").exit_job()
    run.add_training(0, 4).add_training(4, 4).add_failed_attempt(10, first=8, planned=4)
    for first_round in range(4, 20, 4):
        run.add_training(first_round, 4, digest=f"run{first_round}")
    assert run.add_log("rmse=1").exit_job().judge_run().verdict == "recovered"


def test_restart_is_matched_when_previous_attempt_never_ended(create_faulted_run):
    run = create_faulted_run()
    run.add_rounds(run.start_attempt(), 10).inject_fault().add_training(5, 25)
    judgement = run.exit_job().judge_run()
    assert (judgement.verdict, judgement.restarts) == ("recovered", 1)


def test_lightgbm_rounds_without_trees_are_not_lost(create_faulted_run):
    run = create_faulted_run("rmse=1", workload={"metric": METRIC}).add_failed_attempt()
    fits = run.start_attempt(4, 20)
    run.add_rounds(fits, 20).end_fits(fits, digest="other", rounds_without_trees=20).add_log("rmse=1")
    assert run.exit_job().judge_run().verdict == "recovered"


def test_repeated_rejected_parameter_is_not_restart(create_run):
    def add_gpu_failure(run):
        return run.end_fits(
            run.start_attempt(), "raised", error="LightGBMError: GPU Tree Learner was not enabled in this build"
        )

    run = create_run(KILL)
    add_gpu_failure(run.create_twin()).add_training().exit_job()
    judgement = add_gpu_failure(add_gpu_failure(run).add_failed_attempt()).add_training(5, 25).exit_job().judge_run()
    assert (judgement.verdict, judgement.restarts) == ("recovered", 1)


def test_restart_that_repeats_folds_is_not_degraded(create_run):
    run = create_run(KILL)
    run.create_twin().add_training(rows=400, digest="fold").add_training().exit_job()
    run.add_training(rows=400, digest="fold").add_failed_attempt().add_training(rows=400, digest="fold").add_training()
    assert run.exit_job().judge_run().verdict == "recovered"


def test_restart_from_round_0_may_recompute_parameters(create_faulted_run):
    assert (
        create_faulted_run()
        .add_failed_attempt()
        .add_training(params="from another shard")
        .exit_job()
        .judge_run()
        .verdict
        == "recovered"
    )


def test_kill_after_last_round_is_judged_by_metric(create_faulted_run):
    run = create_faulted_run("rmse=1", workload={"metric": METRIC}).add_failed_attempt(at=30).add_log("rmse=1")
    assert run.exit_job().judge_run().verdict == "recovered"


def test_worker_metric_is_latest_across_nodes(create_faulted_run):
    run = (
        create_faulted_run("rmse=0.5", workload={"metric": METRIC})
        .add_log("rmse=0.9", "worker-0", "workers")
        .add_failed_attempt()
    )
    assert (
        run.add_training(5, 25).add_log("rmse=0.5", "worker-1", "workers").exit_job().judge_run().verdict == "recovered"
    )


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1, max_size=3), st.integers(-3, 3))
def test_restart_chain_is_recovered_only_at_target_round(tmp_path_factory, steps, extra_rounds):
    run = RecordBuilder(tmp_path_factory.mktemp("story"), [KILL] * len(steps), {"metric": METRIC})
    run.create_twin().add_training().add_log("rmse=1").exit_job()
    first_round = redone_count = 0
    for index, (trained_count, rollback_count) in enumerate(steps):
        run.add_failed_attempt(first_round + trained_count, first_round, 30 - first_round, fault=index)
        redone_count += min(rollback_count, first_round + trained_count)
        first_round = max(first_round + trained_count - rollback_count, 0)
    judgement = (
        run.add_training(first_round, 30 - first_round + extra_rounds, digest="other")
        .add_log("rmse=1")
        .exit_job()
        .judge_run()
    )
    assert judgement.verdict == ("wrong" if extra_rounds else "recovered")
    assert (judgement.restarts, sum(recovery.rounds_redone for recovery in judgement.recoveries)) == (
        len(steps),
        redone_count,
    )
