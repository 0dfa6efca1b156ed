"""The hunt, against a fake job that hangs at any `close` and fails when it loses a node."""

import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.matrix.results_files import parse_state
from tests.record_builder import KILL, RecordBuilder
from windthrow.checker import Result
from windthrow.runner.cancellation import Cancellation, StopReason
from windthrow.scenario import cells
from windthrow.tools.planning.profile import JobProfile
from windthrow.tools.planning.random_plans import FaultPlan, generate_plan
from windthrow.tools.search.hunt import Hunt, PlanRun, apply_plan, summarize_run, write_scenario

JOB = JobProfile("ray", rank_nodes=tuple(f"worker-{rank}" for rank in range(4)), rounds=range(30), is_scalable=True)
HUNG, FAILED = parse_state("hung: spinning"), parse_state("failed: a rank was killed")


def run_fake_job(name, plan):
    for index, fault in enumerate(plan.faults):
        if outcome := HUNG if fault["kind"] == "close" else FAILED if "node_of_rank" in fault else None:
            return PlanRun(
                outcome, "", Path(name), plan.select_faults([position <= index for position in range(len(plan.faults))])
            )
    return PlanRun(parse_state("recovered"), "", Path(name), plan)


def run_hunt(seed, run_plan=run_fake_job, parallelism=2, on_smaller=lambda failure: None):
    hunt = Hunt(JOB, seed, run_plan, on_smaller, Cancellation())
    hunt.run(600, parallelism, 12)
    return hunt


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_each_failure_is_shrunk_to_a_minimal_plan(seed, parallelism):
    hunt = run_hunt(seed, parallelism=parallelism)
    expected = {run_fake_job("", generate_plan(seed, number, JOB)).state for number in range(1, 13)} - {
        parse_state("recovered")
    }
    assert expected <= set(hunt.failures) <= {HUNG, FAILED}
    for failure in hunt.failures.values():
        plan = failure.best_run.injected_plan
        assert (len(plan.faults), plan.rank_count, run_fake_job("", plan).state) == (1, 2, failure.state)
        assert len(plan.rounds) <= 3


def test_failure_that_needs_two_faults_keeps_both():
    def fail_on_two_kills(name, plan):
        kill_count = sum(fault["kind"] == "kill" for fault in plan.faults)
        return PlanRun(FAILED if kill_count > 1 else parse_state("recovered"), "", Path(name), plan)

    failures = [failure for seed in range(10) for failure in run_hunt(seed, fail_on_two_kills).failures.values()]
    assert {tuple(fault["kind"] for fault in failure.best_run.injected_plan.faults) for failure in failures} == {
        ("kill", "kill")
    }


@pytest.mark.parametrize("verdict", ["error", "inconclusive"])
def test_run_without_an_answer_is_not_a_failure(verdict):
    hunt = run_hunt(1, lambda name, plan: PlanRun(parse_state(verdict), "", Path(name), plan))
    assert (hunt.run_count, hunt.answer_count, hunt.failures) == (12, 0, {})


def test_expired_budget_cancels_running_plans():
    def run_until_cancelled(name, plan):
        while not hunt.cancellation.reason:
            time.sleep(0.01)
        return run_fake_job(name, plan)

    hunt = Hunt(JOB, 1, run_until_cancelled, print, Cancellation())
    hunt.run(0.05, 2)
    assert (hunt.run_count, hunt.cancellation.reason) == (0, StopReason.BUDGET)


def test_first_failure_is_written_before_an_interrupt(tmp_path):
    (tmp_path / "train.py").touch()
    (tmp_path / "mine.yaml").write_text("workload: {script: train.py}\ncluster: {workers: 4}\nexpect: passed")
    [cell], file = cells.load_cells(tmp_path / "mine.yaml"), tmp_path / "results/found.yaml"
    file.parent.mkdir()
    failures = []

    def save_and_interrupt(failure):
        write_scenario(cell, failure, 1, file)
        failures.append(failure)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_hunt(1, on_smaller=save_and_interrupt)
    [saved_cell] = cells.load_cells(file)
    assert saved_cell.spec.to_config()["faults"] == apply_plan(cell, "", failures[0].plan).spec.to_config()["faults"]
    assert (saved_cell.directory.resolve(), saved_cell.spec.expect.verdict) == (tmp_path, [failures[0].state.verdict])


def test_partially_injected_plan_is_summarised_by_its_failure(tmp_path):
    plan = FaultPlan([KILL, {**KILL, "at": {"round": 20}}], 2, range(30))
    builder = RecordBuilder(tmp_path, plan.faults)
    builder.create_twin().add_training().exit_job()
    judgement = builder.add_failed_attempt().exit_job(0).judge_run()
    metadata = dict.fromkeys(("scenario", "case", "cell", "stack", "backend"), "") | {"axes": {}}
    plan_run = summarize_run(plan, Result.from_judgement(judgement, metadata, tmp_path))
    assert (judgement.verdict, plan_run.state.verdict, plan_run.injected_plan.faults) == (
        "inconclusive",
        "wrong",
        [KILL],
    )
