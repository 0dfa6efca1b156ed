"""The `kubernetes` backend's pods, in a persistent kind cluster that is created on demand."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from windthrow.cluster.backends import owner
from windthrow.cluster.backends.base import BackendFeature, Prerequisite
from windthrow.cluster.backends.docker import engine, image
from windthrow.cluster.backends.docker.engine import get_architecture, get_memory_limit
from windthrow.cluster.backends.docker.image import purge_cache
from windthrow.cluster.backends.kind import cluster
from windthrow.cluster.backends.kubernetes import provider, remove_orphans
from windthrow.cluster.backends.kubernetes.manifest import PodFactory
from windthrow.stacks import Lock

__all__ = ["get_architecture", "get_memory_limit", "purge_cache", "remove_orphans"]

FEATURES = frozenset(BackendFeature)


def check_prerequisites() -> list[Prerequisite]:
    checks = engine.check_prerequisites()
    if all(check.is_met for check in checks):
        with engine.open_client() as client:
            state = "running" if cluster.is_up(client) else "not running; a run or `windthrow kind-up` creates it"
        checks.append(Prerequisite("kind cluster", True, state))
    docker = shutil.which("docker")
    checks.append(Prerequisite("docker command", bool(docker), docker or "kind runs it: install Docker's client"))
    return checks


def open_provider(
    lock: Lock, mounts: Mapping[str, Path], log: Callable[[str], None], small_disks: Mapping[str, int]
) -> AbstractContextManager[provider.KubernetesProvider]:
    with engine.open_client() as client:
        node_image = image.build_image(client, lock, log)
        cluster.ensure_cluster(client, log)
        cluster.load_image(client, node_image, "worker", log)
    pods = PodFactory(owner.generate_run_name(), node_image, {"hostPath": {"path": cluster.STORE_PATH}})
    return provider.open_in_namespace(cluster.ensure_namespace(), pods, mounts, small_disks)
