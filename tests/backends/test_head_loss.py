"""The cluster state that a retried job sees after head loss."""

import json
import re
from pathlib import Path

import pytest

pytestmark = [pytest.mark.cluster, pytest.mark.slow_in_containers]


def test_job_resumes_from_storage_on_a_new_head(run_scenario):
    run = run_scenario(Path(__file__).with_name("scenarios") / "head_loss.yaml").only_run

    assert run["reason"] == "after 1 restart in 2 runs of the job, the model is identical to the twin's", run
    assert [recovery["rounds_redone"] for recovery in run["recoveries"]] == [3]
    assert "in Toxiproxy between head and worker-0" in run["faults"][-1]["evidence"]
    old_address, new_address = (
        event.address for event in run.record.read_events() if (event.kind, event.node) == ("node_up", "head")
    )
    assert old_address != new_address
    assert json.loads(re.search("^found (.*)", run.read_output("verify"), re.MULTILINE)[1]) == {
        "address": new_address,
        "marks": [False, True],
        "nodes": [["head", True], ["worker-0", True], ["worker-1", True]],
    }
