"""`--backend kubernetes`, as a user who has a kubeconfig for one namespace of the kind cluster, and a registry."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from windthrow.cluster.backends.kind import cluster
from windthrow.kuberay.install import install_operator

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("kubernetes")]

ACCESS_MANIFEST = Path(__file__).parents[3] / "examples/kubernetes/access.yaml"
PORT, VOLUME_COUNT = 5917, 6
SCENARIO = """
workload: {trainer: xgboost_dask, rounds: 12, restarts: 1, checkpoints_in: shared}
faults: [{kind: kill, node_of_rank: 1, replace_after: 0s, at: {round: 7}}]
"""
BACKEND_ARGS = ("--backend", "kubernetes", "--context", "team")


@pytest.fixture(scope="module")
def registry(engine, kubectl):
    """Run a registry on each host's loopback, on one volume: Docker and containerd allow plain HTTP only there."""
    image = os.environ.get("WINDTHROW_TEST_REGISTRY_IMAGE", "registry:2")
    settings = {
        "REGISTRY_HTTP_ADDR": f"127.0.0.1:{PORT}",
        "REGISTRY_AUTH": "none",
        "REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY": "/images",
    }
    volume = engine.volumes.create()
    networks = ["host", *(f"container:{machine.id}" for machine in cluster.list_machines(engine, "worker"))]
    servers = [
        engine.containers.run(
            image, environment=settings, volumes=[f"{volume.name}:/images"], network_mode=network, detach=True
        )
        for network in networks
    ]
    try:
        for server in servers:
            assert any(b"listening on" in line for line in server.logs(stream=True)), server.logs()
        yield f"localhost:{PORT}/team"
    finally:
        for server in servers:
            server.remove(force=True, v=True)
        volume.remove()


@pytest.fixture(scope="module")
def storage_class(kubectl):
    """Create a class without a provisioner. Its static volumes use the directory that the kind machines share."""
    class_fields = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "provisioner": "kubernetes.io/no-provisioner",
    }
    volume = {
        "storageClassName": "drives",
        "accessModes": ["ReadWriteMany"],
        "capacity": {"storage": "20Gi"},
        "hostPath": {"path": f"{cluster.STORE_PATH}/drives", "type": "DirectoryOrCreate"},
    }
    items = [{**class_fields, "metadata": {"name": "drives"}}]
    items += [
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": f"drive-{index}"}, "spec": volume}
        for index in range(VOLUME_COUNT)
    ]
    manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    kubectl("apply", "--filename=-", stdin=manifest)
    yield "drives"
    kubectl("delete", "--wait=false", "--filename=-", stdin=manifest)


@pytest.fixture(scope="module")
def create_user(kubectl, registry, storage_class, tmp_path_factory):
    """Return a function that creates the example's namespace, and returns the environment of a user limited to it."""
    namespaces = []

    def create_namespace(namespace, edit=lambda text: text):
        namespaces.append(namespace)
        kubectl("apply", "--filename=-", stdin=edit(ACCESS_MANIFEST.read_text().replace("windthrow", namespace)))
        namespace_arg = f"--namespace={namespace}"
        kubectl(namespace_arg, "create", "serviceaccount", "user")
        kubectl(
            namespace_arg, "create", "rolebinding", "user", f"--role={namespace}", f"--serviceaccount={namespace}:user"
        )
        (server,) = YAML(typ="safe").load(cluster.get_kubeconfig_path())["clusters"]
        kubeconfig = tmp_path_factory.mktemp("user") / "config"
        settings = {
            "clusters": [server],
            "users": [{"name": "user", "user": {"token": kubectl(namespace_arg, "create", "token", "user").strip()}}],
            "contexts": [
                {"name": "team", "context": {"cluster": server["name"], "user": "user", "namespace": namespace}}
            ],
            "current-context": "team",
        }
        kubeconfig.write_text(json.dumps(settings))
        variables = {
            "KUBECONFIG": str(kubeconfig),
            "WINDTHROW_REGISTRY": registry,
            "WINDTHROW_STORAGE_CLASS": storage_class,
        }
        return os.environ | variables

    yield create_namespace
    kubectl("delete", "--wait=false", "namespace", *namespaces)


@pytest.fixture(scope="module")
def team_env(create_user):
    return create_user("team")


@pytest.fixture
def list_leftovers(kubectl, engine):
    def list_objects():
        files = cluster.run_command(cluster.list_machines(engine)[0], "ls", f"{cluster.STORE_PATH}/drives")
        return [
            *kubectl("--namespace=team", "get", "all,pvc,cm", "-l", "windthrow.run", "-o", "name").split(),
            *files.split(),
        ]

    return list_objects


def test_job_recovers_from_node_loss_and_leaks_nothing(windthrow, team_env, tmp_path, list_leftovers, wait_until):
    (tmp_path / "loss.yaml").write_text(SCENARIO)
    run = windthrow("run", "loss.yaml", "--json", *BACKEND_ARGS, cwd=tmp_path, env=team_env).only_run
    assert (run["verdict"], run["backend"], run["faults"][0]["landed"]) == ("recovered", "kubernetes", True), run
    assert [attempt.first_round for attempt in run.record.history.attempts] == [0, 5]
    assert wait_until(lambda: not list_leftovers()), list_leftovers()


def test_sigkill_leaks_nothing_without_a_later_cleanup(team_env, tmp_path, list_leftovers, wait_until):
    (tmp_path / "long.yaml").write_text("workload: {trainer: xgboost_dask, rounds: 100000}")
    command = [sys.executable, "-m", "windthrow", "run", "long.yaml", *BACKEND_ARGS]
    with subprocess.Popen(
        command, cwd=tmp_path, env=team_env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as harness:
        try:
            assert any("running the job" in line for line in harness.stdout)
            kinds = sorted(name.partition("/")[0] for name in list_leftovers() if "/" in name)
            assert kinds == ["job.batch", "persistentvolumeclaim", *["pod"] * 4]
        finally:
            harness.kill()
    assert wait_until(lambda: not list_leftovers()), list_leftovers()


@pytest.mark.parametrize(
    ("namespace", "old_text", "new_text", "expected"),
    [
        ("no-attach", "pods/attach", "pods/log", "you may not get pods/attach, create pods/attach"),
        ("guarded", "enforce: privileged", "enforce: baseline", 'violates PodSecurity "baseline'),
    ],
)
def test_forbidden_operation_is_rejected_before_any_object_is_created(
    windthrow, create_user, kubectl, tmp_path, namespace, old_text, new_text, expected
):
    result = windthrow(
        "run",
        "early_stop",
        *BACKEND_ARGS,
        cwd=tmp_path,
        env=create_user(namespace, lambda text: text.replace(old_text, new_text)),
    )
    assert (result.cli_exit_code, expected in " ".join(result.stderr_text.split())) == (3, True), result.stderr_text
    assert "windthrow" not in kubectl(f"--namespace={namespace}", "get", "all,pvc,events", "-o", "name")


def test_current_context_is_never_used(windthrow, team_env, tmp_path):
    result = windthrow("run", "early_stop", "--backend", "kubernetes", cwd=tmp_path, env=team_env)
    assert (result.cli_exit_code, "with --context" in result.stderr_text) == (3, True), result.stderr_text


@pytest.mark.slow
def test_unusable_storage_class_is_reported_as_the_cause(windthrow, team_env, tmp_path, list_leftovers, wait_until):
    (tmp_path / "job.yaml").write_text("workload: {trainer: xgboost_dask}")
    variables = team_env | {"WINDTHROW_STORAGE_CLASS": "absent"}
    run = windthrow("run", "job.yaml", "--json", *BACKEND_ARGS, cwd=tmp_path, env=variables).only_run
    assert (run["verdict"], "no shared volume" in run["reason"], "absent" in run["reason"]) == ("error", True, True), (
        run
    )
    assert wait_until(lambda: not list_leftovers()), list_leftovers()


@pytest.mark.slow
def test_preinstalled_operator_runs_a_rayjob(windthrow, team_env, tmp_path, list_leftovers, wait_until):
    install_operator(print)
    args = ("kuberay_pod_loss", "--case", "worker_evicted", "--json", *BACKEND_ARGS)
    run = windthrow("run", *args, cwd=tmp_path, env=team_env).only_run
    assert run["verdict"] == "recovered", run
    assert wait_until(lambda: not list_leftovers()), list_leftovers()
