"""A pod whose first process is the agent."""

import ipaddress
import math
from contextlib import suppress
from typing import Any

from kubernetes.client.exceptions import NotFoundException

from windthrow.cluster.backends.base import ExitReason
from windthrow.cluster.backends.kubernetes import api
from windthrow.cluster.backends.kubernetes.attachment import Attachment
from windthrow.common.errors import HarnessError


def require_running(pod: Any) -> Any:
    """Return `pod`, which has finished starting. Raise if it is not running or has no IPv4 address."""
    if pod.status.phase != "Running":
        raise HarnessError(f"the pod {pod.metadata.name} did not start: {api.describe_pod(pod)}")
    if ipaddress.ip_address(pod.status.pod_ip).version != 4:
        raise HarnessError(f"the pod {pod.metadata.name} has an IPv6 address, and faults need IPv4")
    return pod


def create_pod(namespace: api.Namespace, manifest: dict[str, Any]) -> Any:
    name = manifest["metadata"]["name"]
    with namespace.connect(f"start {name}") as core:
        core.create_namespaced_pod(namespace.name, manifest)
        pods = namespace.wait_for_pods(
            core, lambda pods: not any(map(api.is_starting, pods)), api.START_TIMEOUT, **api.select_name(name)
        )
    if not pods:
        raise HarnessError(f"the pod {name} was deleted as it started")
    return require_running(pods[0])


class PodNode:
    def __init__(self, namespace: api.Namespace, pod: Any) -> None:
        self._namespace = namespace
        self._name = pod.metadata.name
        self._is_closed = False
        self.address: str = pod.status.pod_ip
        self.uid: str = pod.metadata.uid
        self.machine: str = pod.spec.node_name
        with namespace.connect(f"attach to {self._name}") as core:
            self._attachment = Attachment(core, namespace.name, self._name)
            self.send(b"\n")

    def send(self, data: bytes) -> None:
        self._attachment.send(data)

    def receive(self) -> bytes:
        return self._attachment.receive()

    def close(self) -> None:
        self._is_closed = True
        self._attachment.close()

    def kill(self) -> None:
        with self._namespace.connect(f"delete {self._name}") as core, suppress(NotFoundException):
            # Close first: on EOF the agent exits immediately and the kernel kills the rest. After a deletion alone,
            # kubelet would send SIGTERM, which warns the job, and let it run for two more seconds.
            self.close()
            core.delete_namespaced_pod(self._name, self._namespace.name)
            self._wait_for_exit(core)

    def evict(self, grace_seconds: float) -> None:
        # With a grace period of 0, the pod object would be removed while its processes still run.
        options = {"gracePeriodSeconds": math.ceil(grace_seconds) or 1}
        body = {"metadata": {"name": self._name}, "deleteOptions": options}
        with self._namespace.connect(f"evict {self._name}") as core:
            core.create_namespaced_pod_eviction(self._name, self._namespace.name, body)

    def get_exit_reason(self) -> ExitReason:
        if self._is_closed:
            return ExitReason("its run ended")
        with self._namespace.connect(f"report why {self._name} exited") as core:
            pods = self._wait_for_exit(core)
        exit_state = _get_exit(pods[0]) if pods else None
        if exit_state and exit_state.exit_code == 137 and exit_state.reason == "OOMKilled":
            return ExitReason("its pod ran out of memory", is_oom=True)
        if not exit_state or pods[0].metadata.deletion_timestamp:
            return ExitReason("its pod was deleted")
        stderr = self._attachment.stderr.decode(errors="replace")
        return ExitReason(f"its pod exited with status {exit_state.exit_code}\n{stderr}".strip())

    def _wait_for_exit(self, core: Any) -> list[Any]:
        selector = api.select_name(self._name)
        return self._namespace.wait_for_pods(core, lambda pods: all(map(_get_exit, pods)), **selector)


def _get_exit(pod: Any) -> Any:
    """Return the container's terminated state, or None if it has not exited."""
    return pod.status.container_statuses[0].state.terminated
