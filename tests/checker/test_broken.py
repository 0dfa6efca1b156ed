"""Defective jobs never get a passing verdict."""

import pytest

from tests.record_builder import KILL, METRIC, RESET_ERROR


def test_swallowed_error_is_wrong(create_faulted_run):
    judgement = create_faulted_run().add_failed_attempt().exit_job().judge_run()
    assert (judgement.verdict, judgement.cause) == ("wrong", "a training was never completed")
    assert "round 10 of 30" in judgement.reason


def test_swallowed_error_without_fault_is_wrong(create_run):
    run = create_run().add_failed_attempt(fault=None, params="a").add_training(params="b")
    assert run.exit_job().judge_run().verdict == "wrong"


def test_skipped_fold_is_not_matched_as_restart(create_run):
    run = create_run(KILL, workload={"metric": METRIC})
    run.create_twin().add_training(digest="fold1").add_training(digest="fold2").add_log("rmse=1").exit_job()
    judgement = run.add_failed_attempt().add_training(digest="fold2").add_log("rmse=1").exit_job().judge_run()
    assert (judgement.verdict, judgement.cause) == ("wrong", "a training is missing")


@pytest.mark.parametrize(("round_count", "cause"), [(30, "rounds were added"), (15, "rounds were lost")])
def test_resume_with_other_round_count_is_wrong_despite_good_metric(create_faulted_run, round_count, cause):
    run = (
        create_faulted_run("rmse=1", workload={"metric": METRIC})
        .add_failed_attempt()
        .add_training(5, round_count, digest="other")
        .add_log("rmse=0.5")
    )
    judgement = run.exit_job().judge_run()
    assert (judgement.verdict, judgement.cause) == ("wrong", cause)


def test_restart_from_zero_with_only_remaining_rounds_is_wrong(create_faulted_run):
    assert (
        create_faulted_run().add_failed_attempt().add_training(0, 20, digest="other").exit_job().judge_run().cause
        == "rounds were lost"
    )


def test_restart_after_last_round_reports_added_rounds(create_faulted_run):
    assert (
        create_faulted_run()
        .add_training()
        .inject_fault()
        .add_training(25, 30, digest="other")
        .exit_job()
        .judge_run()
        .cause
        == "rounds were added"
    )


def test_early_return_without_resume_reports_lost_rounds(create_faulted_run):
    run = (
        create_faulted_run("rmse=1", workload={"metric": METRIC})
        .inject_fault()
        .add_training(stop=20, digest="short")
        .add_log("rmse=1")
    )
    assert run.exit_job().judge_run().cause == "rounds were lost"


def test_early_return_with_full_resume_reports_added_rounds(create_faulted_run):
    run = create_faulted_run("rmse=1", workload={"metric": METRIC}).inject_fault().add_training(stop=10, digest="short")
    assert run.add_training(10, 30, digest="long").add_log("rmse=1").exit_job().judge_run().cause == "rounds were added"


def test_nan_metric_is_wrong_without_twin(create_run):
    assert (
        create_run(workload={"metric": METRIC}).add_training().add_log("rmse=nan").exit_job().judge_run().verdict
        == "wrong"
    )


def test_early_stop_with_swallowed_peer_error_is_wrong(create_run):
    run = create_run()
    first_fit, second_fit = run.start_attempt()
    run.add_rounds([first_fit, second_fit], 12).end_fits([first_fit]).end_fits(
        [second_fit], "raised", error=RESET_ERROR
    )
    assert run.exit_job().judge_run().verdict == "wrong"


def test_return_after_peer_death_is_not_early_stopping(create_faulted_run):
    run = create_faulted_run()
    live_fit, killed_fit = run.start_attempt()
    run.add_rounds([live_fit, killed_fit], 10).inject_fault().end_fits([killed_fit], "gone").end_fits(
        [live_fit], digest="short"
    )
    assert run.exit_job().judge_run().verdict == "wrong"


def test_killed_trial_is_wrong_despite_earlier_stop_event(create_faulted_run):
    run = create_faulted_run().add_training()
    fits = run.start_attempt(params="other")
    run.add_rounds(fits, 10).add_event("trial_stopped").inject_fault().end_fits(fits, "gone")
    assert run.exit_job().judge_run().verdict == "wrong"


def test_lost_trial_is_detected_when_tuner_stops_all_trials(create_run):
    def add_pruned_trials(run, *trial_params):
        for params in trial_params:
            fits = run.start_attempt(params=params, local=True)
            run.add_rounds(fits, 4).add_event("trial_stopped").end_fits(fits, "gone")
        return run

    run = create_run(KILL)
    add_pruned_trials(run.create_twin(), "a", "b", "c").exit_job()
    fits = run.start_attempt(params="d", local=True)
    run.add_rounds(fits, 2).inject_fault().end_fits(fits, "gone")
    assert add_pruned_trials(run, "e", "f").exit_job().judge_run().cause == "a training is missing"


def test_other_trial_does_not_restart_or_stop_lost_trial(create_faulted_run):
    run = create_faulted_run()
    fits = run.start_attempt(trial="first")
    run.add_rounds(fits, 10).inject_fault().add_event("trial_stopped", trial="third").end_fits(fits, "gone")
    judgement = run.add_training(params="other", trial="second").exit_job().judge_run()
    assert (judgement.cause, judgement.restarts) == ("a training was never completed", 0)


def test_workers_without_collective_are_wrong(create_run):
    run = create_run().add_training(local=True, team=[0, 2]).add_training(local=True, team=[1, 2])
    assert run.exit_job().judge_run().cause == "workers trained alone"


def test_local_warm_up_before_distributed_training_passes(create_run):
    run = (
        create_run()
        .add_training(local=True, team=[0, 2], pid=7)
        .add_training(local=True, team=[1, 2], pid=7, node="worker-1")
    )
    assert run.add_training(pid=7).exit_job().judge_run().verdict == "passed"


def test_ranks_with_different_trees_are_reported(create_run):
    run = create_run()
    first_fit, second_fit = run.start_attempt()
    run.add_rounds([first_fit, second_fit], 30).end_fits([first_fit], trees=["a", "b", "c"]).end_fits(
        [second_fit], trees=["a", "x"]
    )
    judgement = run.exit_job().judge_run()
    assert judgement.verdict == "wrong"
    assert "from round 1" in judgement.reason


@pytest.mark.parametrize(
    ("metric", "output", "verdict"),
    [
        ({}, "rmse=1.11", "wrong"),
        ({}, "rmse=1.1", "recovered"),
        ({}, "rmse=nan", "wrong"),
        ({}, "rmse=9\nrmse=1.05,", "recovered"),
        ({"tolerance": "0.02"}, "rmse=1.05", "wrong"),
        ({"better": "higher"}, "rmse=0.8", "wrong"),
        ({"better": "higher"}, "rmse=5", "recovered"),
        ({}, "rmse=1,000.5", "wrong"),
        ({}, "rmse=1,9", "inconclusive"),
        ({}, "it printed no metric", "inconclusive"),
    ],
)
def test_metric_is_compared_with_twin_metric(create_faulted_run, metric, output, verdict):
    run = (
        create_faulted_run("rmse=1.0", workload={"metric": METRIC | metric})
        .add_failed_attempt()
        .add_training(5, 25, digest="other")
        .add_log(output)
    )
    assert run.exit_job().judge_run().verdict == verdict


def test_reference_is_compared_only_by_quality(create_run):
    def judge_against_reference(output):
        run = create_run(reference="one_machine", workload={"metric": METRIC})
        run.create_twin().add_training(planned=50, local=True, digest="other").add_log("rmse=1").exit_job()
        return run.add_training().add_log(output).exit_job().judge_run().verdict

    assert (judge_against_reference("rmse=1.02"), judge_against_reference("rmse=2")) == ("passed", "wrong")


def test_failed_verify_is_wrong(create_run):
    run = create_run().add_training().add_event("job_exit", status=0).add_log("no model.json", source="verify")
    judgement = run.add_event("verify_exit", status=1).add_event("finished").judge_run()
    assert (judgement.verdict, judgement.reason) == ("wrong", "`verify` exited with status 1: no model.json")


def test_elastic_training_is_degraded_regardless_of_metric(create_faulted_run):
    run = (
        create_faulted_run("rmse=1", workload={"metric": METRIC})
        .add_failed_attempt()
        .add_training(5, 25, world=1, digest="other")
        .add_log("rmse=2")
    )
    judgement = run.exit_job().judge_run()
    assert (judgement.verdict, judgement.as_expected) == ("degraded", False)
    assert "25 of its 30 rounds were trained by 1 of 2 workers, on 500 of 1,000 rows" in judgement.reason
    assert "2, against the twin's 1" in judgement.reason


def test_resume_on_fewer_rows_is_degraded(create_faulted_run):
    assert (
        create_faulted_run()
        .add_failed_attempt()
        .add_training(5, 25, rows=400, digest="other")
        .exit_job()
        .judge_run()
        .verdict
        == "degraded"
    )


def test_scale_down_and_up_is_one_degraded_training(create_faulted_run):
    judgement = (
        create_faulted_run()
        .add_failed_attempt()
        .add_training(5, 25, stop=20, world=1)
        .add_training(20, 10, digest="other")
        .exit_job()
        .judge_run()
    )
    assert (judgement.verdict, judgement.restarts) == ("degraded", 2)


def test_nan_metric_on_fewer_workers_reports_both_findings(create_faulted_run):
    run = (
        create_faulted_run("rmse=1", workload={"metric": METRIC})
        .add_failed_attempt()
        .add_training(5, 25, world=1, digest="other")
        .add_log("rmse=nan")
    )
    judgement = run.exit_job().judge_run()
    assert (judgement.verdict, judgement.cause) == ("wrong", "the metric is not a number")
    assert judgement.evidence[0].startswith("also degraded: 25 of its 30 rounds were trained by 1 of 2 workers")


def test_every_failed_check_is_reported(create_faulted_run):
    run = (
        create_faulted_run("rmse=1", workload={"metric": METRIC})
        .add_failed_attempt()
        .add_training(5, 15, digest="other")
        .add_log("rmse=2")
    )
    judgement = run.add_event("job_exit", status=0).add_event("verify_exit", status=1).add_event("finished").judge_run()
    assert [finding.code for finding in judgement.findings] == ["rounds_lost", "verify_failed", "quality_worse"]
    assert judgement.evidence[:2] == [f"also wrong: {finding.message}" for finding in judgement.findings[1:]]


def test_all_rank_pairs_are_compared(create_run):
    run = create_run()
    fits = run.start_attempt(world=3)
    run.add_rounds(fits, 30).end_fits(fits[:1], trees=["a", "b"]).end_fits(fits[1:2], trees=["a"]).end_fits(
        fits[2:], trees=["a", "x"]
    )
    assert run.exit_job().judge_run().cause == "ranks hold different trees"
