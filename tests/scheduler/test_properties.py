"""Invariants for any faults, any job and any cluster latency."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.scheduler.simulator import Simulator
from windthrow.checker import judge_record
from windthrow.node.protocol import events
from windthrow.node.protocol.message import Event
from windthrow.record.history import END_EVENTS
from windthrow.record.reader import Record
from windthrow.record.writer import Writer
from windthrow.runner.scheduler import actions
from windthrow.runner.scheduler.holds import HOLD_TIMEOUT

LINK = {"ranks": [0, 1]}
FAULTS = [
    {"kind": "kill", "rank": 1},
    {"kind": "reset", **LINK},
    {"kind": "partition", **LINK, "for": "3s"},
    {"kind": "refuse", **LINK},
    {"kind": "exec", "node": "head", "command": "true"},
]
TRIGGERS = [
    {"round": 1},
    {"round": 3},
    {"round": 3},
    {"phase": "connect"},
    {"log": "now"},
    {"after": "0s"},
    {"after": "4s"},
]
SCOPES = [{}, {}, {}, {"hold": False}, {"attempt": 2}, {"training": 1}]
MAX_TICK_SECONDS = 5


def simulate_random_run(seed):
    rng = random.Random(seed)
    faults = [
        {**rng.choice(FAULTS), "at": {**rng.choice(TRIGGERS), **rng.choice(SCOPES)}} for _ in range(rng.randint(0, 5))
    ]
    delays = rng.choice([[0.01], [0.01, 0.3, 2], [0.01, 0.01, 100, 400]])
    simulator = Simulator(
        faults,
        get_delay=lambda action: rng.choice(delays),
        has_evidence=lambda index: rng.random() < 0.4,
        can_inject=lambda index: rng.random() < 0.9,
        retries=rng.choice([0, 1, 2]),
        on_retry=lambda simulator: add_random_job(simulator, rng),
        stall="20s",
        total=rng.choice(["10s", "100s"]),
    )
    return add_random_job(simulator, rng).run(timeout=40_000)


def add_random_job(simulator, rng):
    for index in range(rng.randint(0, 4)):
        simulator.add_attempt(
            start_delay=index * rng.choice([0, 2]) + rng.random(),
            first_round=rng.choice([0, 0, 2]),
            rank_count=rng.randint(1, 3),
            lag_seconds=rng.choice([0.0, 0.0, 1.0, 200.0]),
            death_round=rng.choice([None, 1, 3, 4]),
            hang_round=rng.choice([None, None, None, 3]),
            group=rng.choice([None, "the same"]),
        )
    for event in (
        events.TextSeen("now"),
        events.NodeDown("fault").set_node("worker-1"),
        events.JobExit(rng.choice([0, 1, None])),
    ):
        if rng.random() < 0.5:
            simulator.schedule_item(rng.uniform(0, 15), event)
    return simulator


SIMULATIONS = st.integers(0, 10**9).map(simulate_random_run)


@settings(max_examples=150)
@given(SIMULATIONS)
def test_no_hold_outlives_its_timeout_or_the_job(simulator):
    assert simulator.max_hold_seconds <= HOLD_TIMEOUT + MAX_TICK_SECONDS
    assert simulator.held_ranks == {}


@settings(max_examples=150)
@given(SIMULATIONS)
def test_faults_fire_once_in_order_and_are_confirmed_or_missed(simulator):
    fired_indexes = [entry.fault for _, entry in simulator.log if isinstance(entry, actions.InjectFault)]
    assert fired_indexes == list(range(len(fired_indexes)))
    for index in fired_indexes:
        [injection_time] = simulator.get_times(actions.InjectFault, fault=index)
        assert simulator.get_times(events.FaultFired, fault=index) == [injection_time]
        assert (
            len(
                simulator.get_times(events.FaultConfirmed, fault=index)
                + simulator.get_times(events.FaultMissed, fault=index)
            )
            == 1
        )
        assert len(simulator.get_times(actions.WithdrawFault, fault=index)) <= 1
        if index:
            previous_times = simulator.get_times(events.FaultInjected, fault=index - 1) or simulator.get_times(
                events.FaultMissed, fault=index - 1
            )
            assert previous_times[0] <= injection_time


@settings(max_examples=150)
@given(SIMULATIONS)
def test_failed_job_is_retried_with_no_faults_or_releases_between_runs(simulator):
    steps = (events.JobFailed, actions.StopEngine, actions.StartEngine, events.JobStart)
    actual_steps = [type(entry) for _, entry in simulator.log if isinstance(entry, steps)][1:]
    failure_count = actual_steps.count(events.JobFailed)
    assert actual_steps == list(steps) * failure_count
    assert failure_count <= simulator.spec.workload.retries
    end_event = next(entry for _, entry in simulator.log if isinstance(entry, END_EVENTS))
    if isinstance(end_event, events.JobExit) and end_event.status != 0:
        assert failure_count == simulator.spec.workload.retries
    last_step = None
    for _, entry in simulator.log:
        last_step = type(entry) if isinstance(entry, steps) else last_step
        assert last_step is events.JobStart or not isinstance(entry, (actions.OpenGate, *END_EVENTS))
        assert last_step in (events.JobStart, events.JobFailed) or not isinstance(entry, actions.InjectFault)


@given(simulator=SIMULATIONS)
def test_every_run_gets_a_verdict_consistent_with_the_scheduler(tmp_path_factory, simulator):
    writer = Writer(tmp_path_factory.mktemp("record"), {"has_twin": False}, simulator.scenario)
    for event in [*(entry for _, entry in simulator.log if isinstance(entry, Event)), events.Finished()]:
        writer.add_event(event)
    judgement = judge_record(Record(writer.directory))
    assert judgement.verdict != "error"
    if simulator.get_times(events.Stall):
        assert "no progress for" in judgement.reason
    if not all(fault.landed for fault in judgement.faults):
        assert judgement.verdict == "inconclusive"
