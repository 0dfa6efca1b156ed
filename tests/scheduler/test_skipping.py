"""A library's wait is skipped only if nothing is pending, and the skipped time still counts."""

from pytest import approx

from tests.record_builder import KILL, RESET, RecordBuilder
from tests.scheduler.simulator import Simulator
from windthrow.node.protocol import events
from windthrow.node.protocol.reports import WatchdogSet
from windthrow.runner.scheduler.actions import SkipWaitWhenIdle, WithdrawFault


def run_with_wait(simulator, start_time=2):
    return (
        simulator.schedule_item(start_time, events.WaitStarted(5, 1).set_node("head"))
        .schedule_item(20, events.JobExit(1))
        .run()
    )


def test_wait_is_skipped_after_all_ranks_exit():
    assert run_with_wait(Simulator([]).add_attempt(death_round=3)).get_times(SkipWaitWhenIdle) == [3]
    assert run_with_wait(Simulator([]).add_attempt(hang_round=3, round_count=60)).get_times(SkipWaitWhenIdle) == []


def test_wait_is_not_skipped_during_withdrawal():
    slow_simulator = Simulator(
        [{**RESET, "at": {"round": 2}}], get_delay=lambda action: 3 if isinstance(action, WithdrawFault) else 0.01
    )
    simulator = run_with_wait(slow_simulator.add_attempt(death_round=3))
    assert simulator.get_times(SkipWaitWhenIdle) == simulator.get_times(events.FaultWithdrawn) != []


def test_wait_is_not_skipped_with_watchdog():
    assert (
        run_with_wait(Simulator([]).add_attempt(death_round=3).schedule_item(1, WatchdogSet(10))).get_times(
            SkipWaitWhenIdle
        )
        == []
    )


def test_wait_is_not_skipped_if_job_would_be_aborted_during_it():
    for limits in ({"stall": "5s"}, {"total": "6s", "stall": "6s"}):
        assert run_with_wait(Simulator([], **limits).add_attempt(death_round=3)).get_times(SkipWaitWhenIdle) == []


def test_skipped_time_counts_toward_stall_and_total_limits():
    def get_end_time(kind, skipped_seconds, **limits):
        return Simulator([], **limits).schedule_item(3, events.WaitSkipped(skipped_seconds)).run().get_times(kind)[0]

    assert get_end_time(events.Stall, 0, stall="20s") - get_end_time(events.Stall, 10, stall="20s") == approx(
        10, abs=1.5
    )
    assert get_end_time(events.Timeout, 0, total="25s") - get_end_time(events.Timeout, 10, total="25s") == approx(
        10, abs=1
    )


def test_skipped_time_counts_toward_recovery_time(tmp_path):
    def measure_resume(name, add_pause):
        builder = RecordBuilder(tmp_path / name, [KILL])
        builder.create_twin().add_training().exit_job()
        return (
            add_pause(builder.add_failed_attempt())
            .add_training(first=10, planned=20)
            .exit_job()
            .judge_run()
            .recoveries[0]
            .resume
        )

    resume_seconds = measure_resume("fast", lambda builder: builder.add_event("wait_skipped", after=1, seconds=14))
    assert (
        resume_seconds == approx(measure_resume("exact", lambda builder: builder.advance_time(15)))
        and resume_seconds > 15
    )
