"""A hang is judged from the record's stall samples, which determine progress and idle time."""

import pytest

from tests.record_builder import KILL
from windthrow.record.reader import Record


def read_history(run):
    return Record(run.writer.directory).history


def measure_idle_seconds(run, seconds=10, **usage):
    return round(read_history(run.add_idle_samples(seconds, **usage)).get_idle_period().seconds, 6)


def judge_after_stall(run):
    return run.add_event("stall", seconds=90, window=90).add_event("finished").judge_run()


def test_outside_training_work_is_progress_and_polling_is_not(create_run):
    assert (
        measure_idle_seconds(create_run(), cpu=0.9),
        measure_idle_seconds(create_run(), io=10**7),
        measure_idle_seconds(create_run(), cpu=0.05),
    ) == (0, 0, 10)


def test_cpu_usage_during_training_or_recovery_is_not_progress(create_run):
    run = create_run()
    run.start_attempt()
    assert (
        measure_idle_seconds(run, cpu=1),
        measure_idle_seconds(create_run().add_failed_attempt(fault=None), cpu=1),
    ) == (10, 10)
    assert measure_idle_seconds(create_run().add_failed_attempt(fault=None).add_training(5, 25), cpu=1) == 0


def test_starved_job_using_all_available_cpu_makes_progress(create_run):
    assert measure_idle_seconds(create_run(), cpu=0.05, starved=0.95) == 0


def test_cpu_starvation_slows_but_never_stops_stall_timer(create_run):
    assert [measure_idle_seconds(create_run(), starved=fraction) for fraction in (0.5, 1)] == [5, 1]


def test_harness_suspension_is_not_idle_time(create_run):
    assert (
        read_history(create_run().add_idle_samples(0).add_event("stall_sample", seconds=3600)).get_idle_period().seconds
        < 10
    )


def test_round_and_temporary_fault_reset_stall_timer(create_run):
    run = create_run()
    fits = run.start_attempt()
    assert measure_idle_seconds(run.add_idle_samples(50).add_rounds(fits, 1), 3) == 3
    assert read_history(run.add_idle_samples(50, excused=True)).get_idle_period().seconds == 0


@pytest.mark.parametrize(
    ("seconds", "usage", "verdict"), [(90, {}, "hung"), (60, {}, "inconclusive"), (90, {"cpu": 1}, "inconclusive")]
)
def test_samples_override_stall_event(create_run, seconds, usage, verdict):
    assert judge_after_stall(create_run().add_idle_samples(seconds, **usage)).verdict == verdict


@pytest.mark.parametrize(("has_failure", "stall_timeout"), [(False, 150), (True, 500)])
def test_slow_twin_extends_stall_timeout(create_run, has_failure, stall_timeout):
    run = create_run(KILL)
    twin = run.create_twin().advance_time(100)
    fits = twin.start_attempt()
    twin.advance_time(30).add_rounds(fits, 30).end_fits(fits).exit_job()
    run.add_failed_attempt() if has_failure else run.add_rounds(run.start_attempt(), 10).inject_fault()
    assert f"stall timeout of {stall_timeout}s" in judge_after_stall(run.add_idle_samples(100)).reason


def test_events_during_stack_dump_do_not_change_hung_verdict(create_run):
    run = create_run()
    fits = run.start_attempt()
    assert (
        run.add_idle_samples(90)
        .add_event("stall", seconds=90, window=90)
        .end_fits(fits, "gone")
        .exit_job(1)
        .judge_run()
        .verdict
        == "hung"
    )


def test_rank_hung_in_connect_is_reported(create_run):
    run = (
        create_run()
        .add_event("connect", node="worker-0", pid=9, library="lightgbm", group="g", rank=0, world=2)
        .add_idle_samples(90)
    )
    thread = {"kind": "thread", "id": 4, "name": None, "frames": ["set_network (lightgbm/basic.py:1)"]}
    run.add_event("stall", seconds=90, window=90)
    run.add_event("dump", node="worker-0", pid=9, title="worker", state="waiting", threads=[thread]).add_event(
        "finished"
    )
    assert run.judge_run().reason.startswith("worker-0 is waiting in set_network (lightgbm/basic.py:1), to join")
