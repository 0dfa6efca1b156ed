"""The requests that faults send to a stub cluster."""

import subprocess
import threading
from types import SimpleNamespace

import pytest

from windthrow.cluster.plan import ClusterSpec
from windthrow.faults import waiting
from windthrow.faults.base import FaultContext, FaultMissedError, Process, Progress
from windthrow.faults.drain import Drain
from windthrow.faults.execute import Exec
from windthrow.node.protocol.reports import Checkpoint

RANKS = {0: Process("worker-1", 7), 1: Process("worker-0", 7)}


def make_checkpoint(name, timestamp, is_received=False, pid=7):
    checkpoint = Checkpoint(name, is_received).set_time(timestamp)
    checkpoint.pid = pid
    return checkpoint


def wait_for_checkpoint(monkeypatch, submitted, received):
    monkeypatch.setattr(waiting, "WAIT_TIMEOUT", 0)
    cluster = SimpleNamespace(call_all=lambda _: {"head": received, "worker-1": submitted})
    waiting.wait_until("checkpointed", FaultContext("fault1", cluster, RANKS, None), threading.Event())


@pytest.mark.parametrize("received", [[], [make_checkpoint("a", 6, True)], [make_checkpoint("b", 4, True)]])
def test_stale_checkpoint_does_not_end_the_wait(monkeypatch, received):
    with pytest.raises(FaultMissedError, match="had not reached"):
        wait_for_checkpoint(monkeypatch, submitted=[make_checkpoint("b", 5)], received=received)
    wait_for_checkpoint(
        monkeypatch, submitted=[make_checkpoint("b", 5)], received=[*received, make_checkpoint("b", 6, True)]
    )


def test_checkpoints_of_other_processes_are_ignored(monkeypatch):
    with pytest.raises(FaultMissedError, match="no rank had handed a checkpoint"):
        wait_for_checkpoint(monkeypatch, submitted=[make_checkpoint("b", 5, pid=8)], received=[])


@pytest.mark.parametrize(
    ("progress", "expected"),
    [(Progress(round=0), "0|worker-1 worker-0|"), (Progress(ports={0: 50, 1: 51}), "|worker-1 worker-0|51")],
)
def test_exec_receives_round_rank_nodes_and_local_ports(progress, expected):
    outputs = []
    agent = SimpleNamespace(run=lambda _, command, __: outputs.append(subprocess.check_output(command)) or 0, call=id)
    shell_command = 'printf %s "$WINDTHROW_ROUND|$WINDTHROW_RANK_NODES|$WINDTHROW_PORTS"'
    context = FaultContext("fault1", SimpleNamespace(get_agent=lambda _: agent), RANKS, None, progress)
    with Exec(kind="exec", node="worker-0", command=shell_command, at={"round": 0}).inject(context):
        assert outputs == [expected.encode()]


@pytest.mark.parametrize(("version", "is_rejected"), [("2.9.3", True), ("2.10.0", False), ("3.0.0.dev0", False)])
def test_drain_requires_ray_2_10(version, is_rejected):
    reason = Drain(kind="drain", node="worker-0", at={"round": 0}).get_unsupported_reason(
        ClusterSpec(), {"ray": version}
    )
    assert ("needs ray 2.10 or later" in (reason or "")) == is_rejected
