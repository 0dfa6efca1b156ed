"""Each fault kind, with no target to affect."""

import pytest

LINK = {"between": ["head", "worker-0"]}
MISSED_FAULTS = {
    "kill": {"rank": 0},
    "pause": {"node_of_rank": 0},
    "reset": LINK,
    "close": LINK,
    "truncate": LINK,
    "blackhole": LINK,
    "latency": {**LINK, "delay": "1s"},
    "bandwidth": {**LINK, "rate": "1KB/s", "for": "1s"},
    "partition": LINK,
    "refuse": {"node": "worker-0"},
    "exec": {"node": "worker-0", "command": "exit 3"},
}


def run_with_faults(run_job, kinds):
    """Inject the fault `kinds`. Ray's control traffic crosses the link throughout, and must not count as evidence."""
    trigger = {"after": "0s"}
    marker_faults = [
        {"kind": "exec", "node": "head", "command": f"touch $WINDTHROW_SHARED/{name}"} for name in ("begin", "end")
    ]
    faults = [
        {**marker_faults[0], "at": trigger},
        *({"kind": kind, **MISSED_FAULTS[kind], "at": trigger} for kind in kinds),
    ]
    faults.append({**marker_faults[1], "at": {"after": "3s"}})
    return run_job("quiet", workload={"verify": "accept"}, cluster={"workers": 1}, faults=faults)


@pytest.fixture(scope="module")
def combined_result(run_job):
    return run_with_faults(run_job, MISSED_FAULTS)


@pytest.mark.xdist_group("misses")
@pytest.mark.parametrize("kind", MISSED_FAULTS)
def test_fault_without_target_is_reported_as_missed(combined_result, kind):
    fault = combined_result.only_run["faults"][1 + list(MISSED_FAULTS).index(kind)]
    assert (fault["kind"], fault["landed"]) == (kind, False)
    assert "never fired" not in fault["evidence"]
    assert (combined_result.only_run["verdict"], combined_result.cli_exit_code) == ("inconclusive", 3)


@pytest.mark.slow
@pytest.mark.parametrize("kind", MISSED_FAULTS)
def test_single_missed_fault_makes_run_inconclusive(run_job, kind):
    run = run_with_faults(run_job, [kind]).only_run
    assert [fault["landed"] for fault in run["faults"]] == [True, False, True]
    assert run["verdict"] == "inconclusive"
