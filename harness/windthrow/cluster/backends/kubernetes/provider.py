"""One run's pods, in a namespace that other runs may share."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from windthrow.cluster.backends import owner
from windthrow.cluster.backends.docker import OWNER_LABEL
from windthrow.cluster.backends.kubernetes import anchor, api, manifest, node
from windthrow.cluster.backends.kubernetes.manifest import ROLE_LABEL, RUN_LABEL, PodFactory
from windthrow.cluster.backends.kubernetes.node import PodNode
from windthrow.cluster.backends.node_group import NodeGroup
from windthrow.node import layout


class KubernetesProvider(ExitStack):
    memory_enforcer: Literal["kernel", "agent"] = "kernel"
    has_external_route = True

    def __init__(
        self, namespace: api.Namespace, pods: PodFactory, owners: list[dict[str, str]], small_disks: Mapping[str, int]
    ) -> None:
        super().__init__()
        self.namespace = namespace
        self.pods = pods
        self.owners = owners
        self._small_disks = small_disks
        self.node_group = NodeGroup()
        self._pod_ids = itertools.count(1)
        self.callback(self._remove_pods)

    def create_shared_disk(self, size: int) -> None:
        """Create a tmpfs in an idle pod, so that it outlives any node. Only that pod's machine can mount it."""
        template = manifest.add_small_disk(self.pods.build_node_pod("disk", None), size, {"/disk": ""})
        pod = self._start_pod("disk", template)
        path = f"/var/lib/kubelet/pods/{pod.uid}/volumes/kubernetes.io~empty-dir/{manifest.DISK_VOLUME}"
        self.pods = replace(self.pods, shared_disk=path, node_selector={"kubernetes.io/hostname": pod.machine})

    def start_node(self, name: str, memory: int | None) -> PodNode:
        pod = self.pods.build_node_pod(name.partition("-")[0], memory)
        if name in self._small_disks:
            subpaths = {path: Path(path).name for path in layout.list_disk_directories(name)}
            manifest.add_small_disk(pod, self._small_disks[name], subpaths)
        return self._start_pod(name, pod)

    def _start_pod(self, name: str, pod: dict[str, Any]) -> PodNode:
        pod["metadata"] |= {"name": f"{self.pods.run}-{name}.{next(self._pod_ids)}", "ownerReferences": self.owners}
        pod["spec"]["hostname"] = name
        return self.node_group.add(lambda: PodNode(self.namespace, node.create_pod(self.namespace, pod)))

    def _remove_pods(self) -> None:
        self.node_group.close()
        selector = f"{RUN_LABEL}={self.pods.run},{ROLE_LABEL}!={anchor.ROLE}"
        with self.namespace.connect(f"remove the pods of {self.pods.run}") as core:
            core.delete_collection_namespaced_pod(self.namespace.name, label_selector=selector)
            self.namespace.wait_for_pods(core, lambda pods: not pods, label_selector=selector)


@contextmanager
def open_in_namespace(
    namespace: api.Namespace, pods: PodFactory, mounts: Mapping[str, Path], small_disks: Mapping[str, int]
) -> Iterator[KubernetesProvider]:
    pods = replace(pods, mounts=list(mounts), labels={OWNER_LABEL: owner.get_label()})
    with (
        anchor.open_anchor(namespace, pods, list(mounts.values())) as owners,
        KubernetesProvider(namespace, pods, owners, small_disks) as provider,
    ):
        if layout.SHARED_DISK in small_disks:
            provider.create_shared_disk(small_disks[layout.SHARED_DISK])
        yield provider
