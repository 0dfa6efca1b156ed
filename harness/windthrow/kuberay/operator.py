"""Submits a RayJob to the KubeRay operator, and watches its pods, status and events."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, Protocol

from kubernetes.client import CoreV1Api, CustomObjectsApi
from kubernetes.client.exceptions import NotFoundException

from windthrow.cluster.backends.kubernetes import api, node
from windthrow.cluster.backends.kubernetes.manifest import ROLE_LABEL, RUN_LABEL
from windthrow.cluster.backends.kubernetes.provider import KubernetesProvider
from windthrow.common.errors import HarnessError
from windthrow.engines.services import HEAD
from windthrow.kuberay.objects import ObjectBuilder
from windthrow.kuberay.rayjob import SUBMITTER, RayJobStatus

_RAYJOBS = {"group": "ray.io", "version": "v1", "plural": "rayjobs"}


class KubeRayPod(node.PodNode):
    """A pod that the operator created. Its agent is running, but the container's command has not started."""

    def __init__(self, namespace: api.Namespace, pod: Any) -> None:
        super().__init__(namespace, pod)
        labels, container = pod.metadata.labels, pod.spec.containers[0]
        self.role: str = labels[ROLE_LABEL]
        """`head`, `worker` or `submitter`."""
        self.group: str = labels.get("ray.io/group", "")
        self.cluster: str = labels.get("ray.io/cluster", "")
        self.host_name: str = pod.metadata.name
        self.shell: list[str] = container.command
        """The shell for the container's command, which is in the variable `layout.CONTAINER_COMMAND_ENV`."""
        self.variable_names = [variable.name for variable in container.env if variable.name != "BASH_ENV"]


class OperatorListener(Protocol):
    """Called from several threads. Each `handle_pod` call has a dedicated thread, and may block."""

    def handle_pod(self, node: KubeRayPod) -> None: ...

    def handle_status(self, state: RayJobStatus) -> None: ...

    def handle_operator_event(self, reason: str, text: str) -> None: ...

    def handle_error(self, error: Exception) -> None: ...


@contextmanager
def run_rayjob(provider: KubernetesProvider, builder: ObjectBuilder, listener: OperatorListener) -> Iterator[None]:
    namespace, run = provider.namespace, provider.pods.run
    with namespace.connect("create the RayJob") as core:
        for config_map in builder.build_config_maps():
            core.create_namespaced_config_map(namespace.name, config_map)
    with namespace.connect("create the RayJob", CustomObjectsApi) as objects:
        try:
            objects.create_namespaced_custom_object(namespace=namespace.name, body=builder.build_rayjob(), **_RAYJOBS)
        except NotFoundException:
            raise HarnessError("this cluster has no KubeRay: install it, or use `--backend kind`") from None
    watcher = _Watcher(provider, listener)
    try:
        watcher.start()
        yield
    finally:
        watcher.stop_event.set()
        # Delete it before the pods exit, or the operator would replace them.
        with namespace.connect("remove the RayJob", CustomObjectsApi) as objects, suppress(NotFoundException):
            objects.delete_namespaced_custom_object(namespace=namespace.name, name=run, **_RAYJOBS)


class _Watcher:
    def __init__(self, provider: KubernetesProvider, listener: OperatorListener) -> None:
        self._namespace = provider.namespace
        self._run = provider.pods.run
        self._group = provider.node_group
        self._listener = listener
        self._seen_uids: set[str] = set()
        self._state: RayJobStatus | None = None
        self.stop_event = threading.Event()

    def start(self) -> None:
        selector = f"{RUN_LABEL}={self._run},{ROLE_LABEL} in ({HEAD},worker,{SUBMITTER})"
        job_options = {**_RAYJOBS, **api.select_name(self._run)}
        self._start_thread(self._watch, CoreV1Api, "list_namespaced_pod", self._on_pod, {"label_selector": selector})
        self._start_thread(self._watch, CustomObjectsApi, "list_namespaced_custom_object", self._on_job, job_options)
        self._start_thread(self._watch, CoreV1Api, "list_namespaced_event", self._on_event, {})

    def _start_thread[*Args](self, function: Callable[[*Args], None], *args: *Args) -> None:
        def run_guarded() -> None:
            try:
                function(*args)
            except Exception as error:
                if not self.stop_event.is_set():
                    self._listener.handle_error(error)

        threading.Thread(target=run_guarded, daemon=True).start()

    def _watch(self, api_class: Any, method: str, handle: Callable[[Any], None], options: dict[str, Any]) -> None:
        """Call `handle` on each change. Every watch replays existing objects, so `handle` must ignore duplicates."""
        with self._namespace.connect("watch the RayJob", api_class) as client:
            while not self.stop_event.is_set():
                with closing(self._namespace.watch_changes(getattr(client, method), **options)) as changes:
                    for change in changes:
                        if self.stop_event.is_set():
                            return
                        handle(change["object"])

    def _is_new(self, resource: Any) -> bool:
        is_new = resource.metadata.uid not in self._seen_uids
        self._seen_uids.add(resource.metadata.uid)
        return is_new

    def _on_pod(self, pod: Any) -> None:
        if not (api.is_starting(pod) or pod.metadata.deletion_timestamp) and self._is_new(pod):
            self._start_thread(self._attach_pod, pod)

    def _attach_pod(self, pod: Any) -> None:
        try:
            pod_node = self._group.add(lambda: KubeRayPod(self._namespace, node.require_running(pod)))
        except HarnessError:
            # The operator may abandon a cluster while one of its pods is starting.
            with self._namespace.connect(f"inspect {pod.metadata.name}") as core:
                pods = core.list_namespaced_pod(self._namespace.name, **api.select_name(pod.metadata.name)).items
            if pods and not pods[0].metadata.deletion_timestamp:
                raise
        else:
            self._listener.handle_pod(pod_node)

    def _on_job(self, job: dict[str, Any]) -> None:
        keys = ("jobDeploymentStatus", "jobStatus", "rayClusterName", "reason", "message")
        state = RayJobStatus(*(job.get("status", {}).get(key, "") for key in keys))
        if state != self._state:
            self._state = state
            self._listener.handle_status(state)

    def _on_event(self, event: Any) -> None:
        subject = event.involved_object
        if subject.kind in ("RayJob", "RayCluster") and subject.name.startswith(self._run) and self._is_new(event):
            self._listener.handle_operator_event(event.reason, event.message.replace(f"{self._namespace.name}/", ""))
