"""Fixtures that inspect the Docker engine and the kind cluster independently of the backend."""

import time
from typing import NamedTuple

import docker
import pytest
from kubernetes import client, config

from windthrow.cluster.backends.kind import cluster

OWNER_LABEL = "windthrow.owner"


class Resource(NamedTuple):
    kind: str
    name: str
    owner: str
    is_running: bool = False


def _list_docker_resources(engine):
    filters = {"label": OWNER_LABEL}
    for container in engine.api.containers(all=True, filters=filters):
        yield Resource("node", container["Names"][0], container["Labels"][OWNER_LABEL], container["State"] == "running")
    for network in engine.api.networks(filters=filters):
        yield Resource("network", network["Name"], network["Labels"][OWNER_LABEL])
    for volume in engine.api.volumes(filters=filters)["Volumes"] or ():
        yield Resource("volume", volume["Name"], volume["Labels"][OWNER_LABEL])


def _list_kind_resources(engine):
    with config.new_client_from_config(str(cluster.get_kubeconfig_path())) as connection:
        core, filters = client.CoreV1Api(connection), {"label_selector": OWNER_LABEL}
        directories = cluster.run_command(cluster.list_machines(engine)[0], "ls", cluster.STORE_PATH).split()
        for job in client.BatchV1Api(connection).list_job_for_all_namespaces(**filters).items:
            yield Resource("job", job.metadata.name, job.metadata.labels[OWNER_LABEL])
            if job.metadata.labels["windthrow.run"] in directories:
                yield Resource("volume", job.metadata.name, job.metadata.labels[OWNER_LABEL])
        for pod in core.list_pod_for_all_namespaces(**filters).items:
            kind = "anchor" if pod.metadata.labels["app.kubernetes.io/component"] == "anchor" else "node"
            is_running = kind == "node" and pod.status.phase in ("Pending", "Running")
            yield Resource(kind, pod.metadata.name, pod.metadata.labels[OWNER_LABEL], is_running)


def pytest_ignore_collect(collection_path, config):
    return True if "kube" in collection_path.name and config.getoption("backend") != "kind" else None


@pytest.fixture(scope="session")
def wait_until():
    def poll(predicate, timeout=60):
        deadline = time.monotonic() + timeout
        while not predicate() and time.monotonic() < deadline:
            time.sleep(0.2)
        return predicate()

    return poll


@pytest.fixture(scope="session")
def kubectl(engine):
    """Return a function that runs kubectl as the kind cluster's administrator."""
    cluster.ensure_cluster(engine, print)
    (machine,) = cluster.list_machines(engine, "control-plane")

    def run_kubectl(*args, stdin=""):
        command = ("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", *args)
        return cluster.run_command(machine, "bash", "-c", '"$@" <<<"$0"', stdin, *command)

    return run_kubectl


@pytest.fixture(scope="session")
def engine():
    return docker.from_env()


@pytest.fixture(scope="session")
def list_resources(backend_name, engine):
    """Return a function that lists the resources of one owner, or of all."""
    if backend_name == "kind":
        cluster.ensure_cluster(engine, print)
    list_all = {"docker": _list_docker_resources, "kind": _list_kind_resources}[backend_name]
    return lambda owner=None: [resource for resource in list_all(engine) if owner in (None, resource.owner)]
