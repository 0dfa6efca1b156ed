"""Retries of a failed job."""

from pytest import approx

from tests.scheduler.simulator import Simulator
from windthrow.node.protocol import events
from windthrow.node.protocol.reports import Round
from windthrow.runner.scheduler import actions

KILL_DRIVER = {"kind": "kill", "process": "driver", "at": {"round": 3}}
KILL_HEAD = {"kind": "kill", "node": "head", "at": {"round": 3}}
KILL_RANK = {"kind": "kill", "rank": 1}


def delay_injection(action):
    return 2 if isinstance(action, actions.InjectFault) else 0.01


def add_successful_run(simulator):
    simulator.add_attempt().schedule_item(10, events.JobExit(0))


def test_held_ranks_stop_with_job_and_next_fault_fires_in_retry():
    simulator = Simulator(
        [KILL_DRIVER, {**KILL_RANK, "at": {"round": 4}}], delay_injection, retries=1, on_retry=add_successful_run
    )
    simulator.add_attempt().schedule_item(1, events.JobExit(-9)).run()
    _, retry_time = simulator.get_times(events.JobStart)
    assert min(simulator.get_times(Round, round=3)) > retry_time
    assert simulator.get_times(events.FaultFired, fault=1)[0] > retry_time
    assert [attempt.job_run for attempt in simulator.history.trainings[0].attempts] == [1, 2]


def test_wait_for_new_head_is_excluded_from_stall_and_total_limits():
    simulator = Simulator(
        [{**KILL_HEAD, "replace_after": "5m"}],
        delay_injection,
        retries=1,
        on_retry=add_successful_run,
        stall="20s",
        total="30s",
    )
    simulator.add_attempt().schedule_item(1, events.NodeDown("fault").set_node("head")).schedule_item(
        1, events.JobExit(None)
    )
    simulator.schedule_item(1, events.FollowUpPlanned(0)).schedule_item(300, events.NodeUp("new").set_node("head"))
    simulator.schedule_item(301, events.FollowUpDone(0)).run()
    assert simulator.get_times(actions.StartEngine) == simulator.get_times(events.FollowUpDone)
    assert simulator.history.get_first(events.JobExit).status == 0


def test_head_loss_after_job_failure_uses_no_second_retry():
    simulator = Simulator([], lambda action: 1, retries=2, on_retry=add_successful_run)
    simulator.schedule_item(1, events.JobExit(-15)).schedule_item(1.5, events.JobExit(None)).run()
    assert (simulator.history.job_run_count, len(simulator.get_times(events.JobFailed))) == (2, 1)


def test_job_is_not_retried_without_head():
    head_fault_run = (
        Simulator([KILL_HEAD], delay_injection, retries=1).add_attempt().schedule_item(1, events.JobExit(None)).run()
    )
    assert not head_fault_run.get_times(events.JobFailed)
    node_loss_run = (
        Simulator([], retries=1)
        .schedule_item(1, events.NodeDown("fault").set_node("head"))
        .schedule_item(1, events.JobExit(None))
        .run()
    )
    assert (node_loss_run.history.get_first(events.JobExit).status, node_loss_run.get_times(actions.StartEngine)) == (
        None,
        [],
    )


def test_hung_job_is_not_retried():
    simulator = Simulator([], retries=1, stall="20s").add_attempt(hang_round=3).run()
    assert simulator.get_times(events.Stall)
    simulator.feed_event(events.JobExit(-9))
    assert not simulator.get_times(events.JobFailed)


def test_total_limit_covers_all_retries():
    simulator = Simulator([], retries=1, total="20s").schedule_item(15, events.JobExit(1)).run()
    assert simulator.get_times(events.Timeout) == [approx(21.5, abs=0.6)]


def test_engine_restart_reports_fault_that_can_block_workers():
    def get_active_flags(fault):
        simulator = (
            Simulator([fault], retries=1, on_retry=add_successful_run)
            .add_attempt()
            .schedule_item(5, events.JobExit(1))
            .run()
        )
        return [action.has_active_faults for _, action in simulator.log if isinstance(action, actions.StartEngine)]

    assert get_active_flags({"kind": "partition", "node": "worker-0", "at": {"round": 3}}) == [True]
    assert get_active_flags({**KILL_RANK, "at": {"round": 3}}) == [False]


def test_repeated_training_keeps_its_number():
    def add_two_trainings(simulator):
        simulator.add_attempt().add_attempt(start_delay=5, round_count=5).schedule_item(20, events.JobExit(0))

    simulator = Simulator([{**KILL_RANK, "at": {"round": 3, "training": 2}}], retries=1, on_retry=add_two_trainings)
    simulator.add_attempt().schedule_item(5, events.JobExit(1)).run()
    assert simulator.get_times(events.FaultFired)[0] > simulator.history.trainings[-1].attempts[0].start_time


def test_head_loss_under_operator_is_final_only_when_settled():
    def simulate_head_loss(**kwargs):
        simulator = Simulator(
            [KILL_HEAD],
            lambda action: 200 if isinstance(action, actions.StartEngine) else delay_injection(action),
            **kwargs,
        )
        return (
            simulator.add_attempt()
            .schedule_item(1, events.NodeDown("fault").set_node("head"))
            .schedule_item(1, events.JobExit(None))
        )

    retried_run = simulate_head_loss(has_operator=True, on_retry=add_successful_run, stall="20s").run()
    assert (retried_run.history.job_run_count, retried_run.history.get_first(events.JobExit).status) == (2, 0)
    settled_run = simulate_head_loss(has_operator=True, stall="20s").schedule_item(100, events.JobFinalized(None)).run()
    assert (
        settled_run.history.job_run_count,
        settled_run.get_times(events.JobExit),
        settled_run.get_times(events.Stall),
    ) == (1, [101], [])
