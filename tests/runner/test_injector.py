"""The injector converts each outcome of a fault to one event. These faults are stubs, and use no cluster."""

import queue
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from windthrow.cluster.agent import NodeUnavailableError
from windthrow.common.errors import HarnessError
from windthrow.faults.base import FaultMissedError, Progress
from windthrow.node.protocol import events
from windthrow.node.protocol.reports import Error
from windthrow.runner.injector import Injector


def create_injector(inject_fault):
    event_queue = queue.Queue()
    return Injector(
        [SimpleNamespace(inject=contextmanager(inject_fault), effective_at=SimpleNamespace(once=None))],
        None,
        event_queue.put,
    ), event_queue


def test_fault_is_injected_confirmed_and_withdrawn():
    calls, poll_results = [], iter([None, "the counter rose"])

    def inject_fault(context):
        calls.append(context.name)
        yield lambda: next(poll_results)
        calls.append("withdrawn")

    injector, _ = create_injector(inject_fault)
    assert (injector.inject(0, {}, Progress()), injector.poll(0)) == (
        events.FaultInjected(0),
        events.EvidencePending(0),
    )
    assert (injector.poll(0), calls) == (events.FaultConfirmed(0, "the counter rose"), ["fault1"])
    assert (injector.withdraw(0), calls) == (events.FaultWithdrawn(0), ["fault1", "withdrawn"])


@pytest.mark.parametrize(
    ("error", "reason"),
    [(FaultMissedError("no rank 3"), "no rank 3"), (NodeUnavailableError("head"), "head was not up")],
)
def test_fault_without_target_is_missed(error, reason):
    def inject_fault(context):
        raise error
        yield

    assert create_injector(inject_fault)[0].inject(0, {}, Progress()) == events.FaultMissed(0, reason)


def test_failed_follow_up_is_reported_as_harness_error():
    def raise_error():
        raise HarnessError("the replacement did not start")

    def inject_fault(context):
        yield context.call_later(0, raise_error)

    injector, event_queue = create_injector(inject_fault)
    injector.inject(0, {}, Progress())
    expected = [events.FollowUpPlanned(0), Error("the replacement did not start"), events.FollowUpDone(0)]
    assert [event_queue.get(timeout=30) for _ in expected] == expected


def test_follow_up_is_cancelled_when_job_ends():
    calls = []

    def inject_fault(context):
        yield context.call_later(3600, lambda: calls.append("replaced"))

    injector, event_queue = create_injector(inject_fault)
    injector.inject(0, {}, Progress())
    injector.cancel_follow_ups()
    assert [event_queue.get(timeout=30) for _ in range(2)] == [events.FollowUpPlanned(0), events.FollowUpDone(0)]
    assert calls == []
