"""Each fault kind, as observed by the affected processes. All are injected in sequence on one cluster."""

import json

import pytest

pytestmark = pytest.mark.xdist_group("witness")
LINK = {"between": ["worker-0", "worker-1"]}
FAULTS = {
    "reset": {"kind": "reset", **LINK},
    "close": {"kind": "close", **LINK},
    "truncate": {"kind": "truncate", **LINK, "bytes": 10},
    "latency": {"kind": "latency", **LINK, "delay": "1s", "for": "3s"},
    "bandwidth": {"kind": "bandwidth", **LINK, "rate": "20KB/s", "for": "4s"},
    "blackhole": {"kind": "blackhole", **LINK, "for": "4s"},
    "partition": {"kind": "partition", **LINK, "for": "3s"},
    "refuse": {"kind": "refuse", "node": "worker-1", "for": "3s"},
    "control": {"kind": "latency", "between": ["head", "worker-1"], "traffic": "control", "delay": "1s", "for": "4s"},
    "pause": {"kind": "pause", "node": "worker-1", "for": "3s"},
    "exec": {"kind": "exec", "node": "worker-1", "command": ["touch", "/tmp/mark"]},
    "kill": {"kind": "kill", "node": "worker-1", "grace": "2s", "replace_after": "1s"},
    "reset again": {"kind": "reset", **LINK},
    "raylet": {"kind": "kill", "process": "raylet"},
}


def create_marker_fault(name, trigger):
    return {"kind": "exec", "node": "head", "command": f'touch "$WINDTHROW_SHARED/{name}"', "at": trigger}


@pytest.fixture(scope="module")
def run(run_job):
    faults = [create_marker_fault("begin", {"after": "0s"})]
    for name, fault in FAULTS.items():
        trigger = {"log": f"ready for {name}."}
        faults += [{**fault, "at": trigger}, create_marker_fault(name, trigger)]
    return run_job("witness", workload={"verify": "accept"}, faults=faults).only_run


@pytest.fixture(scope="module")
def observations(run):
    reports = [json.loads(line[4:]) for line in run.read_output().splitlines() if line.startswith("saw ")]
    return {report["fault"]: report for report in reports}


def test_every_fault_has_evidence(run):
    assert [fault for fault in run["faults"] if not fault["landed"]] == []
    assert run["verdict"] == "recovered"


def test_reset_gives_both_endpoints_errno_104(observations):
    assert (observations["reset"]["receiver"], observations["reset"]["sender"]) == ("errno 104", "errno 104")


def test_proxy_preserves_peer_address(observations):
    assert observations["reset"]["source"] == observations["reset"]["true"]


def test_close_gives_both_endpoints_eof(observations):
    assert observations["close"]["ends"] == [0, 0]


def test_truncate_delivers_only_configured_bytes(observations):
    assert observations["truncate"]["received"] == 10


@pytest.mark.parametrize(
    ("kind", "size", "min_seconds"), [("latency", 5, 1), ("bandwidth", 40_000, 1.5), ("partition", 5, 1)]
)
def test_slow_or_partitioned_link_delays_data_without_loss(observations, kind, size, min_seconds):
    received_size, elapsed_seconds = observations[kind]["sent"]
    assert received_size == size
    assert elapsed_seconds >= min_seconds


def test_blackhole_drops_data_then_closes(observations):
    assert (observations["blackhole"]["first"], observations["blackhole"]["then"]) == ("timeout", 0)


def test_refuse_rejects_only_new_connections(observations):
    assert (observations["refuse"]["old"], observations["refuse"]["new"]) == (5, "errno 111")


def test_control_latency_delays_engine_calls(observations):
    assert observations["control"]["call"] >= 1


def test_paused_node_responds_only_after_resume(observations):
    assert observations["pause"]["call"] >= 1


def test_exec_runs_only_on_target_node(observations):
    assert observations["exec"]["marked"] == [False, True]


def test_killed_node_gets_sigterm_grace_period_and_replacement(observations):
    assert observations["kill"]["lived"] >= 1
    assert observations["kill"]["marked"] is False


def test_replacement_node_links_are_proxied(observations):
    assert observations["kill"]["reset"] == "errno 104"


def test_killing_raylet_kills_its_actors(observations):
    assert observations["raylet"]["still"] == "RayActorError"
