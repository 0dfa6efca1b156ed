"""The `kubernetes` backend: a pod for each node, in one namespace of an existing cluster. `kind` shares most of it."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from windthrow.cluster.backends import owner
from windthrow.cluster.backends.base import BackendFeature
from windthrow.cluster.backends.docker import engine, image
from windthrow.cluster.backends.docker.image import purge_cache
from windthrow.cluster.backends.kubernetes import provider, target
from windthrow.cluster.backends.kubernetes.manifest import PodFactory
from windthrow.cluster.backends.kubernetes.target import check_prerequisites
from windthrow.common.programs import go
from windthrow.stacks import Lock

__all__ = ["check_prerequisites", "purge_cache"]

FEATURES = frozenset({BackendFeature.OPERATOR})
_FREE_BYTES = 10 << 30


def get_architecture() -> str:
    """Assume Docker's architecture by default: a user with one namespace cannot list the cluster's nodes."""
    return os.environ.get("WINDTHROW_ARCHITECTURE") or engine.get_architecture()


def get_memory_limit() -> int | None:
    return None


def remove_orphans() -> list[str]:
    """Do nothing: Kubernetes garbage-collects dead runs (see `anchor`)."""
    return []


def open_provider(
    lock: Lock, mounts: Mapping[str, Path], log: Callable[[str], None], small_disks: Mapping[str, int]
) -> AbstractContextManager[provider.KubernetesProvider]:
    registry = os.environ[target.REGISTRY_VARIABLE]
    with engine.open_client() as client:
        image_name = image.push_image(client, image.build_image(client, lock, log), registry, log)
    mount_bytes = sum(file.lstat().st_size for root in mounts.values() for file in (root, *root.rglob("*")))
    claim = {
        "accessModes": ["ReadWriteMany"],
        "resources": {"requests": {"storage": f"{(mount_bytes + _FREE_BYTES) >> 30}Gi"}},
        "storageClassName": os.environ.get("WINDTHROW_STORAGE_CLASS") or None,
    }
    run = owner.generate_run_name()
    store = {"persistentVolumeClaim": {"claimName": run}}
    selector = {"kubernetes.io/arch": go.normalize_platform("linux", lock.architecture)[1]}
    pods = PodFactory(run, image_name, store, claim, requests=target.REQUESTS, node_selector=selector)
    return provider.open_in_namespace(target.get_namespace(), pods, mounts, small_disks)
