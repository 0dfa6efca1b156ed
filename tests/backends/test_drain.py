"""The effect of a drain on the job's tasks. The test controls when the notice period expires."""

from pathlib import Path

import pytest

from windthrow.engines import ENGINES
from windthrow.faults.base import FaultContext
from windthrow.faults.drain import Drain
from windthrow.node.protocol.requests import Spawn, Wait

pytestmark = [pytest.mark.cluster, pytest.mark.slow]

JOB = Path(__file__).with_name("scenarios") / "drained.py"


@pytest.mark.parametrize("engine", ENGINES)
def test_drained_node_finishes_its_task_gets_no_more_and_exits(start_nodes, backend_name, engine):
    if engine != "ray" and backend_name != "local":
        pytest.skip("Dask and Spark are run only on `local`")
    nodes = start_nodes(
        files={"job.py": JOB}, services=[ENGINES[engine]], stack=ENGINES[engine].stack, engine=engine, cpus=1
    )
    nodes.cluster.start_services()
    head, follow_ups = nodes.cluster.get_agent("head"), []
    head.call(Spawn("victim", ["python", "job.py", engine]))
    wait_script = "cd $WINDTHROW_SHARED; until [ -e worker-0 -a -e worker-1 ]; do sleep .1; done"
    assert nodes.run("head", "sh", "-c", wait_script) == (0, "")

    context = FaultContext("fault1", nodes.cluster, {}, lambda *follow_up: follow_ups.append(follow_up))
    with Drain(kind="drain", node="worker-1", notice="10m", at={"round": 0}).inject(context) as get_evidence:
        nodes.run("head", "sh", "-c", "touch $WINDTHROW_SHARED/drained")
        assert head.call(Wait("victim", 100)) == 0
        output = nodes.run("head", "sh", "-c", "cat $WINDTHROW_SHARED/seen")[1]
        assert (output, get_evidence()) == ("finished on worker-0 worker-1, and then ran on worker-0\n", None)
        [(notice_seconds, kill_node)] = follow_ups
        kill_node()
        assert (notice_seconds, get_evidence()) == (600, f"{engine} accepted the notice, and worker-1 is gone")
    assert [event.node for event in nodes.events if event.kind == "node_down"] == ["worker-1"]
