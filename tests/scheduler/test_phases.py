"""Faults at `load`, `save` and `predict`, and in single-process jobs."""

import pytest

from tests.scheduler.simulator import Simulator
from windthrow.faults.base import Process
from windthrow.node.protocol import events
from windthrow.node.protocol.provenance import ModelId
from windthrow.node.protocol.reports import Arrive, FitEnd, Loaded, Predicted, Round, Saving
from windthrow.runner.scheduler import actions
from windthrow.runner.scheduler.holds import TWIN_TIMEOUT


def make_kill(**at):
    return {"kind": "kill", "rank": 0, "at": at}


def emit_on_head(report):
    report.pid = 7
    yield report.set_node("head")


def emit_prediction():
    return emit_on_head(Predicted(ModelId("model", 6, "trees"), 6))


def run_job(simulator, exit_time=30):
    return simulator.schedule_item(exit_time, events.JobExit(0)).run()


def get_injections(simulator):
    return [action for _, action in simulator.log if isinstance(action, actions.InjectFault)]


def test_load_holds_all_ranks_before_first_resumed_round():
    simulator = run_job(
        Simulator([make_kill(phase="load"), make_kill(round=2)], lambda action: 1.0).add_attempt(first_round=2)
    )
    assert [(action.progress.round, sorted(action.ranks)) for action in get_injections(simulator)] == [(2, [0, 1])] * 2
    assert simulator.get_times(Loaded)[-1] == simulator.get_times(events.FaultFired)[0]
    assert simulator.get_times(events.FaultInjected)[1] <= simulator.get_times(Round)[0]


@pytest.mark.parametrize(("nth", "next_round"), [(1, 2), (2, 4)])
def test_nth_save_holds_writer_and_provides_ranks(nth, next_round):
    simulator = run_job(
        Simulator([{"kind": "kill", "at": {"phase": "save", "nth": nth}}]).add_attempt(save_rounds=(1, 3))
    )
    [injection] = get_injections(simulator)
    assert (injection.progress.process, injection.progress.round) == (Process("worker-0", 100), next_round)
    assert sorted(injection.ranks) == [0, 1]


def test_saves_count_from_job_start_and_late_fault_uses_next_save():
    faults = [make_kill(phase="save", nth=2), make_kill(phase="save", nth=3), make_kill(phase="save")]
    simulator = run_job(Simulator(faults).add_attempt(save_rounds=range(6)))
    assert simulator.get_times(events.FaultFired) == simulator.get_times(Saving)[1:4]


def test_training_scope_counts_only_its_saves_including_final_save():
    simulator = (
        Simulator([make_kill(phase="save", nth=2, training=2)])
        .add_attempt(save_rounds=(1, 3))
        .add_attempt(5, save_rounds=(1,))
    )
    simulator = run_job(simulator.schedule_item(10, emit_on_head(Saving(500))))
    [injection] = get_injections(simulator)
    assert (injection.progress.process, injection.progress.model_size, injection.progress.round) == (
        ("head", 7),
        500,
        None,
    )


def test_predict_skips_predictions_before_first_finished_training():
    simulator = (
        Simulator([make_kill(phase="predict")])
        .schedule_item(1, emit_prediction())
        .add_attempt(2)
        .schedule_item(2.3, emit_prediction())
        .schedule_item(9, emit_prediction())
    )
    assert run_job(simulator).get_times(events.FaultFired) == simulator.get_times(Predicted)[2:]


def test_fault_fires_in_local_fit_once_twin_is_known_to_be_local():
    simulator = run_job(
        Simulator([make_kill(round=3)], stall="2s")
        .add_attempt(rank_count=0)
        .schedule_item(8, events.TwinTopology(False)),
        exit_time=9,
    )
    assert simulator.get_times(events.FaultFired) == simulator.get_times(events.TwinTopology)
    assert (get_injections(simulator)[0].ranks, simulator.get_times(events.Stall)) == ({0: ("worker-0", 100)}, [])


def test_local_warm_up_is_skipped_for_distributed_training():
    simulator = run_job(
        Simulator([make_kill(round=3)])
        .add_attempt(rank_count=0)
        .schedule_item(2, events.TwinTopology(True))
        .add_attempt(5)
    )
    assert simulator.get_times(events.FaultFired) == simulator.get_times(Arrive)[-1:]


def test_fault_that_needs_collective_does_not_hold_local_fit():
    simulator = run_job(Simulator([{**make_kill(round=3), "rank": 1}]).add_attempt(rank_count=0))
    assert (simulator.get_times(events.FaultFired), simulator.max_hold_seconds, len(simulator.get_times(FitEnd))) == (
        [],
        0,
        1,
    )


def test_twin_is_assumed_local_after_timeout():
    simulator = run_job(Simulator([make_kill(round=3)]).add_attempt(rank_count=0), exit_time=TWIN_TIMEOUT + 20)
    assert simulator.get_times(events.FaultFired) == [pytest.approx(TWIN_TIMEOUT, abs=8)]
