"""The same scenarios give the same verdicts on every backend."""

import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.cluster

SCENARIOS = Path(__file__).with_name("scenarios")


def list_injections(run):
    return [(fault["kind"], fault["landed"]) for fault in run["faults"]]


@pytest.mark.xdist_group("one twin")
@pytest.mark.slow_on_kind
def test_training_recovers_from_partition_reset_rank_kill_and_node_loss(run_scenario, backend_name):
    run = run_scenario(SCENARIOS / "faults.yaml", "--case", "survivable").only_run

    assert (run["verdict"], run["as_expected"], run["backend"]) == ("recovered", True, backend_name), run
    assert list_injections(run) == [("partition", True), ("reset", True), ("kill", True), ("kill", True)]
    assert run["reason"] == "after 3 restarts, the model is identical to the twin's"
    assert "RST, in Toxiproxy" in run["faults"][1]["evidence"]
    addresses = [event.address for event in run.record.read_events() if event.kind == "node_up"]
    assert len(set(addresses)) == 4
    assert {path.stat().st_uid for path in Path(run["dir"]).rglob("*")} == {os.getuid()}


@pytest.mark.slow_in_containers
@pytest.mark.xdist_group("one twin")
def test_lightgbm_spins_after_a_clean_close(run_scenario):
    run = run_scenario(SCENARIOS / "faults.yaml", "--case", "close").only_run

    assert run["verdict"] == "hung", run
    assert list_injections(run) == [("close", True)]
    assert "spinning in update" in run["reason"]


def test_job_over_memory_limit_fails_with_oom_reason(run_scenario):
    run = run_scenario(SCENARIOS / "memory.yaml").only_run

    assert run["verdict"] == "failed", run
    oom_reason, exit_reason = run["reason"].split("; ")
    assert oom_reason == "worker-0 ran out of memory, and a process was killed"
    assert exit_reason == "the job ended with WorkerCrashedError, at greedy.py:20"
