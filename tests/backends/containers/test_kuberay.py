"""Jobs under the real KubeRay operator. Each verdict is checked against the operator's reported status."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from windthrow.common import resources
from windthrow.node.protocol.events import NodeDown, NodeUp, OperatorEvent

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("kuberay")]
slow = pytest.mark.slow

RAYJOB = f"""
stack: ray-latest
workload: {{rayjob: {resources.get_path("scenarios")}/scripts/rayjob.yaml}}
"""


def list_states(run):
    events = run.record.history.get_events(OperatorEvent)
    return [
        event.text.partition(":")[0] for event in events if event.reason == "State" and event.text != "Initializing"
    ]


def count_pods(run):
    """Count the head and worker pods that were created. Kubernetes merges repeated events, so they cannot be used."""
    role_counts = Counter(event.node.partition("-")[0] for event in run.record.history.get_events(NodeUp))
    return role_counts["head"], role_counts["worker"]


@pytest.fixture(scope="module")
def worker_loss_run(run_scenario):
    return run_scenario("kuberay_pod_loss", "--case=worker_deleted").only_run


def test_operator_replaces_worker_and_job_continues(worker_loss_run):
    run = worker_loss_run
    assert (run["verdict"], list_states(run), count_pods(run)) == ("recovered", ["Running", "Complete"], (1, 3)), run
    history = run.record.history
    (node_down,) = history.get_events(NodeDown)
    assert len({event.address for event in history.get_events(NodeUp) if event.node == node_down.node}) == 2
    assert history.job_run_count == 1


@slow
def test_submitter_retry_reruns_job_after_head_loss(run_scenario):
    run = run_scenario("kuberay_pod_loss", "--case=head_deleted").only_run
    assert (run["verdict"], list_states(run), count_pods(run)) == ("recovered", ["Running", "Complete"], (2, 4)), run
    assert [attempt.job_run for attempt in run.record.history.attempts] == [1, 2]


def test_rayjob_leaves_no_objects(worker_loss_run, kubectl, wait_until):
    list_args = ("get", "rayjobs,rayclusters,configmaps,services", "--namespace=windthrow", "--output=name")
    assert wait_until(lambda: "windthrow-" not in kubectl(*list_args)), kubectl(*list_args)


@slow
def test_backoff_limit_controls_retry_with_one_submission(run_scenario):
    runs = run_scenario("kuberay_pod_loss", "--cell", "backoff_limit", "-j", "2").runs_by_case
    unretried_run, retried_run = runs["head_deleted_backoff_limit_0"], runs["head_deleted_backoff_limit_1"]
    assert (unretried_run["reason"], list_states(unretried_run)) == (
        "the job was lost with its node",
        ["Running", "Failed"],
    ), unretried_run
    assert (retried_run["verdict"], list_states(retried_run)) == (
        "recovered",
        ["Running", "Retrying", "Running", "Complete"],
    ), retried_run
    assert "DeletedRayCluster" in [event.reason for event in retried_run.record.history.get_events(OperatorEvent)]


@slow
def test_early_stopping_verdicts_match_other_backends(run_scenario):
    runs = run_scenario("kuberay_early_stop").runs_by_case
    outcomes = {case: (run["verdict"], list_states(run)[-1]) for case, run in runs.items()}
    assert outcomes == {"sharded_validation": ("failed", "Failed"), "whole_validation": ("passed", "Complete")}
    assert "Connection reset by peer" in runs["sharded_validation"]["reason"]


@slow
@pytest.mark.parametrize(
    ("fault", "job_runs", "worker_pod_count"),
    [("reset, between: [worker-0, worker-1]", 1, 2), ("kill, process: raylet", 1, 3), ("kill, process: driver", 2, 4)],
)
def test_job_recovers_from_other_faults(run_scenario, fault, job_runs, worker_pod_count):
    run = run_scenario(f"{RAYJOB}faults: [{{kind: {fault}, at: {{round: 5}}}}]").only_run
    assert (run["verdict"], run["faults"][0]["landed"], list_states(run)[-1]) == ("recovered", True, "Complete"), run
    assert (run.record.history.job_run_count, count_pods(run)[1]) == (job_runs, worker_pod_count)


@slow
def test_external_pod_deletion_is_a_harness_error(run_scenario, kubectl, wait_until, tmp_path):
    (tmp_path / "job.py").write_text("import time\ntime.sleep(200)")
    scenario = f"{{stack: ray-latest, cluster: {{operator: kuberay}}, workload: {{script: {tmp_path}/job.py}}}}\n"
    selector_args = ("--namespace=windthrow", "--selector=app.kubernetes.io/component=submitter")
    with ThreadPoolExecutor() as pool:
        future = pool.submit(run_scenario, scenario)
        assert wait_until(lambda: "RUNNING" in kubectl("get", "rayjobs", "--namespace=windthrow"), 200)
        kubectl("delete", "pods", *selector_args, "--wait=false")
    run = future.result().only_run
    assert (run["verdict"], "neither by a fault nor by KubeRay" in run["reason"]) == ("error", True), run
