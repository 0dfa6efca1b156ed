"""Builds the pod manifests of one run."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from windthrow.cluster.backends.docker import get_capabilities
from windthrow.node import layout

RUN_LABEL, ROLE_LABEL = "windthrow.run", "app.kubernetes.io/component"
STORE_VOLUME, DISK_VOLUME = "store", "disk"
GATE_SCRIPT = f"{layout.SCRIPTS}/pod_gate.sh"


@dataclass(frozen=True)
class PodFactory:
    """The settings that all pods of a run share."""

    run: str
    """The run's name, which is also its directory in the store."""
    image: str
    store: Mapping[str, Any]
    """The source of a volume that is writable from every machine."""
    claim: Mapping[str, Any] | None = None
    """The `spec` of the store's volume claim, if it needs one."""
    labels: Mapping[str, str] = field(default_factory=dict)
    requests: Mapping[str, int | str] = field(default_factory=dict)
    """Each node's resource requests. Memory is in bytes."""
    node_selector: Mapping[str, str] = field(default_factory=dict)
    mounts: Sequence[str] = ()
    """The mount paths of the store's directories `mount-0`, `mount-1` and so on."""
    shared_disk: str | None = None
    """A host path that replaces the store's shared directory."""

    def build_base_pod(self, role: str, command: list[str]) -> dict[str, Any]:
        """Build a template whose container waits for an attach, and mounts no volume."""
        labels = {"app.kubernetes.io/name": "windthrow", RUN_LABEL: self.run, ROLE_LABEL: role, **self.labels}
        container = {
            "name": "node",
            "image": self.image,
            # An image without a registry was loaded directly, and must not be pulled from Docker Hub.
            "imagePullPolicy": "IfNotPresent" if "/" in self.image else "Never",
            "command": command,
            "stdin": True,
            "stdinOnce": True,
            "securityContext": {
                "runAsUser": 0,
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"], "add": get_capabilities(role)},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "resources": {"requests": {name: str(quantity) for name, quantity in self.requests.items()}},
        }
        spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
        # An autoscaler would evict the pod, and a service mesh would intercept its traffic.
        annotations = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "sidecar.istio.io/inject": "false"}
        return {
            "metadata": {"labels": labels, "annotations": annotations},
            "spec": {
                "containers": [container],
                "volumes": [{"name": STORE_VOLUME, **self.store}],
                "restartPolicy": "Never",
                "terminationGracePeriodSeconds": 1,  # with 0, the pod is removed while its processes still run
                "automountServiceAccountToken": False,
                "enableServiceLinks": False,
                "dnsPolicy": "None",
                "dnsConfig": {"nameservers": ["127.0.0.1"]},
                "nodeSelector": dict(self.node_selector),
                "topologySpreadConstraints": [{**spread, "labelSelector": {"matchLabels": labels}}],
            },
        }

    def build_node_pod(self, role: str, memory: int | None) -> dict[str, Any]:
        pod = self.build_base_pod(role, ["bash", GATE_SCRIPT])
        container, volumes = pod["spec"]["containers"][0], pod["spec"]["volumes"]
        if memory:
            # Without a request, the whole limit is reserved, and the pod may wait for memory that it never uses.
            container["resources"]["requests"]["memory"] = str(min(memory, int(self.requests.get("memory", 0))))
            container["resources"]["limits"] = {"memory": str(memory)}
        volumes.append({"name": "shm", "emptyDir": {"medium": "Memory"}})
        shared_mount = self._mount_store("shared", layout.SHARED)
        if self.shared_disk:
            volumes.append({"name": "shared", "hostPath": {"path": self.shared_disk}})
            shared_mount = {"name": "shared", "mountPath": layout.SHARED}
        mounts = [{"name": "shm", "mountPath": "/dev/shm"}, shared_mount, self._mount_store("objects", layout.OBJECTS)]
        for index, path in enumerate(self.mounts):
            mounts.append({**self._mount_store(f"mount-{index}", posixpath.join(layout.WORK, path)), "readOnly": True})
        container["volumeMounts"] = mounts
        return pod

    def _mount_store(self, subpath: str, path: str) -> dict[str, Any]:
        return {"name": STORE_VOLUME, "subPath": f"{self.run}/{subpath}", "mountPath": path}


def add_small_disk(pod: dict[str, Any], size: int, subpaths: Mapping[str, str]) -> dict[str, Any]:
    """Add a tmpfs volume of `size` bytes to `pod`. `subpaths` maps each mount path to its path in the volume."""
    pod["spec"]["volumes"].append({"name": DISK_VOLUME, "emptyDir": {"medium": "Memory", "sizeLimit": str(size)}})
    mounts = [{"name": DISK_VOLUME, "mountPath": path, "subPath": subpath} for path, subpath in subpaths.items()]
    pod["spec"]["containers"][0]["volumeMounts"][:0] = mounts
    return pod
