"""Cleanup of a run's resources after any kind of exit."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from windthrow.cluster.backends import owner
from windthrow.common import cache
from windthrow.common.errors import HarnessError

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("crashes")]


def test_provider_closed_during_node_start_leaks_nothing(backend, lock, list_resources, wait_until):
    initial_resources = set(list_resources(owner.get_label()))
    with ThreadPoolExecutor() as pool, backend.open_provider(lock, {}, print, {}) as provider:
        provider.start_node("head", None)
        pool.submit(provider.start_node, "worker-0", None)
        assert wait_until(
            lambda: (
                [resource.kind for resource in {*list_resources(owner.get_label())} - initial_resources].count("node")
                == 2
            )
        )
        pool.submit(provider.start_node, "worker-1", None)
    assert wait_until(lambda: set(list_resources(owner.get_label())) <= initial_resources)
    with pytest.raises(HarnessError, match="the run has ended"):
        provider.start_node("worker-2", None)


@pytest.fixture
def move_cache(backend, lock, tmp_path, monkeypatch):
    """Give this process and its children a private cache, and so private orphans. Slow builds stay shared."""
    with backend.open_provider(lock, {}, print, {}):
        default_root = cache.get_root()

    def switch_cache(name):
        (tmp_path / name).mkdir(exist_ok=True)
        for category in ("programs", "toolboxes", "locks"):
            if (default_root / category).exists() and not (tmp_path / name / category).exists():
                (tmp_path / name / category).symlink_to(default_root / category)
        monkeypatch.setenv("WINDTHROW_CACHE", str(tmp_path / name))

    return switch_cache


@pytest.mark.slow_on_kind  # test_kubernetes.py kills a harness too, and kind shares that code
def test_sigkill_stops_all_nodes_and_cleanup_removes_only_that_run(
    backend_name, start_nodes, list_resources, move_cache, run_scenario, windthrow, tmp_path, wait_until
):
    move_cache("ours")
    live_nodes = start_nodes(workers=1)
    host_id = owner.get_label().partition("-")[0]

    def list_foreign_resources():
        return [
            resource
            for resource in list_resources()
            if resource.owner.startswith(host_id) and resource.owner != owner.get_label()
        ]

    command = [
        sys.executable,
        "-m",
        "windthrow",
        "run",
        "early_stop",
        "--case=sharded_validation",
        "--backend",
        backend_name,
    ]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as harness:
        try:
            assert any("running the job" in line for line in harness.stdout)
            assert sum(resource.is_running for resource in list_foreign_resources()) == 3
        finally:
            harness.kill()

    assert wait_until(lambda: not any(resource.is_running for resource in list_foreign_resources()))
    if backend_name == "kind":
        assert wait_until(lambda: not list_foreign_resources()), "Kubernetes garbage-collects the run"
        result = run_scenario("early_stop")
    else:
        orphans = set(list_foreign_resources())
        assert sorted(resource.kind for resource in orphans) == ["network", "node", "node", "node", "volume", "volume"]
        move_cache("someone else's")
        assert windthrow("clean", "--strays").cli_exit_code == 0
        move_cache("ours")
        assert set(list_foreign_resources()) == orphans
        result = run_scenario("early_stop")
        assert "swept" in result.stderr_text

    assert wait_until(lambda: not list_foreign_resources())
    assert live_nodes.run("worker-0", "true") == (0, "")
    verdicts = {case: run["verdict"] for case, run in result.runs_by_case.items()}
    assert (result.cli_exit_code, verdicts) == (0, {"sharded_validation": "failed", "whole_validation": "passed"}), (
        result.runs_by_case
    )


def test_unexpected_node_exit_reports_its_reason(start_nodes):
    node = start_nodes(workers=1).provider.start_node("worker-1", None)
    node.send(b"this is not a request\n")
    assert node.receive() == b""
    exit_reason = node.get_exit_reason()
    assert "exited with status 1" in exit_reason.detail
    assert "JSONDecodeError" in exit_reason.detail
    assert not exit_reason.is_oom
