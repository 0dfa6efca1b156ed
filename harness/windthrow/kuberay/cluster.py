"""A cluster in which KubeRay creates and replaces the pods, and submits and retries the job. windthrow only observes.

Each pod starts an agent, gets a node name and the job's files, and then runs the operator's command. Two commands are
delayed: a worker's until its head is up (in place of KubeRay's init container, which exits immediately), and the
submitter's until the scheduler is ready for a job run. For Ray before 2.53, KubeRay's probes always pass.
"""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from windthrow.cluster.agent import Agent, NodeUnavailableError
from windthrow.cluster.backends.base import Node, NodeProvider
from windthrow.cluster.backends.kubernetes.provider import KubernetesProvider
from windthrow.cluster.cluster import MAX_START_ATTEMPTS, SERVICE_TIMEOUT, Cluster, map_nodes
from windthrow.cluster.plan import ClusterPlan
from windthrow.common.errors import HarnessError
from windthrow.engines import ray
from windthrow.engines.services import HEAD
from windthrow.kuberay import install, operator
from windthrow.kuberay.job_status import JobTracker
from windthrow.kuberay.objects import ObjectBuilder
from windthrow.kuberay.operator import KubeRayPod
from windthrow.kuberay.rayjob import SUBMITTER, Group, RayJob, RayJobStatus
from windthrow.node import layout
from windthrow.node.protocol import events, requests
from windthrow.node.protocol.message import Event
from windthrow.node.protocol.reports import Error

_ADDRESS_VARIABLE = "WINDTHROW_NODE_ADDRESS"
_HEAD_VARIABLES = {"FQ_RAY_IP", "RAY_DASHBOARD_ADDRESS"}
"""These hold the name of the head's Service. Nodes have no DNS, so it is added to /etc/hosts."""
_READY_MESSAGE = "Ray runtime started"
_SUPERVISOR_PATTERN = r"^ray::JobSupervisor"
_SUBMIT_TIMEOUT = 60
_RECOVERY_TIMEOUT = 300
"""A worker takes a minute to exit after it loses its head."""
_RETRY_TIMEOUT = 900
"""KubeRay's longest timeout is five minutes, and a new cluster may start after it."""
_STATUS_TIMEOUT = 10


@dataclass
class _PodState:
    node: KubeRayPod
    cluster: str
    """The RayCluster that the pod belongs to, or submits to."""
    agent: Agent | None = None
    command: list[str] | None = None
    """The pending command. Set only while the pod is waiting to run it."""
    is_ready: bool = False
    """Whether Ray is running in the pod, under the current head."""
    was_evicted: bool = False
    was_terminated: bool = False
    has_exited: bool = False


class KubeRayCluster(Cluster):
    def __init__(self, provider: NodeProvider, plan: ClusterPlan, report: Callable[[Event], None], job: RayJob) -> None:
        super().__init__(provider, plan, report)
        assert isinstance(provider, KubernetesProvider)
        self._job, self._kubernetes_provider = job, provider
        self.engine_variables = {**job.variables, **plan.environment}
        self._log_files["job"] = ray.JOB_LOGS
        self._open_ports = ray.OPERATOR_PORTS
        groups = [group for group in self._job.workers for _ in range(group.replicas)]
        self._worker_groups = dict(zip(plan.spec.worker_names, groups, strict=True))
        self._condition = threading.Condition()
        self._pods: dict[str, _PodState] = {}
        self._head_aliases: set[str] = set()
        self._start_failures: dict[str, int] = {}
        self._tracker = JobTracker()
        self._can_start_ray = self._is_finalized = False
        self._last_loss_time = -math.inf
        self._error: str | None = None

    # Cluster interface

    def start_nodes(self) -> None:
        map_nodes(self.plan.spec.service_names, lambda name: self._configure_node(self._start_node(name)))
        head, *workers = (self._add_start_options(group) for group in (self._job.head, *self._job.workers))
        provider, job = self._kubernetes_provider, replace(self._job, head=head, workers=workers)
        if provider.namespace.is_managed:
            install.install_operator(lambda text: self._report(events.Status(text)))
        builder = ObjectBuilder(provider.pods, provider.owners, job, self.plan.versions["ray"], self.plan.spec.memory)
        provider.enter_context(operator.run_rayjob(provider, builder, self))
        self._wait_for(lambda: self._is_waiting(HEAD), SERVICE_TIMEOUT, "create the head's pod")

    def start_services(self) -> None:
        for service in (service for service in self.plan.services if service is not self.engine):
            self._start_on_all_nodes(service)
        self._can_start_ray = True
        self._wait_for(lambda: self._is_healthy() and self._is_waiting(SUBMITTER), SERVICE_TIMEOUT, "start the cluster")

    def start_job(self, command: list[str]) -> int:
        """Release the submitter; `command` is unused. Return the driver's PID, or 0 if it was never observed."""
        self._tracker.begin_run()
        deadline = time.monotonic() + _SUBMIT_TIMEOUT
        with suppress(NodeUnavailableError):
            while self._tracker.is_running and time.monotonic() < deadline:
                if pids := self.find_driver():
                    return pids[0]
                time.sleep(0.1)
        return 0

    def find_driver(self) -> list[int]:
        return self.get_agent(HEAD).call(requests.FindChildren(_SUPERVISOR_PATTERN))[:1]

    def is_recovering(self) -> bool:
        """Raise if a pod is never replaced, which is a failure of the cluster and not of the job."""
        if time.monotonic() < self._last_loss_time + _RECOVERY_TIMEOUT:
            return not self._is_healthy()
        for name in (name for name in (HEAD, *self._worker_groups) if name not in self._pods):
            raise HarnessError(f"{name} got no new pod in {_RECOVERY_TIMEOUT}s; the cluster may lack capacity")
        return False

    def stop_engine(self) -> None:
        """Do nothing: the operator manages the engine."""

    def restart_engine(self, has_active_faults: bool) -> None:
        """Wait until the job is about to be resubmitted, or `JobFinalized` has been reported."""

        def is_decided() -> bool:
            return self._is_finalized or (self._is_waiting(SUBMITTER) and self._is_ready(HEAD))

        self._wait_for(is_decided, _RETRY_TIMEOUT, "run the job again or end it")

    def kill_node(self, name: str) -> None:
        self._record_loss(name, self.get_agent(name).node)
        super().kill_node(name)

    def evict_node(self, name: str, grace_seconds: float) -> None:
        if not (pod := self._find_pod(self.get_agent(name).node)):
            raise NodeUnavailableError(name)
        pod.was_evicted = True
        pod.node.evict(grace_seconds)

    def replace_node(self, name: str) -> None:
        """Replace service nodes only; the operator replaces Ray's pods."""
        if name in self.plan.spec.service_names:
            super().replace_node(name)

    # OperatorListener interface

    def handle_pod(self, node: KubeRayPod) -> None:
        name, pod = self._assign_name(node)
        try:
            with suppress(NodeUnavailableError):
                self._start_pod(name, pod)
            if pod.agent:
                pod.agent.exit_event.wait()
        except HarnessError:
            if pod.cluster not in self._tracker.abandoned_clusters:
                raise
        finally:
            with self._condition:
                del self._pods[name]
                self._condition.notify_all()

    def handle_status(self, status: RayJobStatus) -> None:
        # Losing the submitter would end the job before `_handle_node_exit` has finished waiting for the cause.
        for name, pod in list(self._pods.items()):
            if status.deployment == "Failed" and pod.was_terminated:
                self._check_termination(name, pod, 0)
        for event in self._tracker.handle_status(status):
            self._report(event)
            self._is_finalized |= isinstance(event, events.JobFinalized)
            self._error = event.message if isinstance(event, Error) else self._error

    def handle_operator_event(self, reason: str, text: str) -> None:
        self._report(events.OperatorEvent(reason, text))

    def handle_error(self, error: Exception) -> None:
        self._error = str(error) if isinstance(error, HarnessError) else f"{type(error).__name__}: {error}"
        self._report(Error(self._error))

    # Pods

    def _add_start_options(self, group: Group) -> Group:
        node = self._get_node_info(HEAD if group is self._job.head else self.plan.spec.worker_names[0])
        options = ray.Ray().get_start_options(replace(node, address=f"${_ADDRESS_VARIABLE}", cpus=group.cpus))
        params = {key: str(value) for key, value in options.items()}
        return replace(group, start_params={**group.start_params, **params})

    def _assign_name(self, node: KubeRayPod) -> tuple[str, _PodState]:
        """Assign `node` the name of the pod that it replaces, after that pod has exited."""
        group_members = [name for name, group in self._worker_groups.items() if group.name == node.group]
        names = group_members if node.role == "worker" else [node.role]
        with self._condition:
            name = self._condition.wait_for(lambda: next((name for name in names if name not in self._pods), ""))
            pod = self._pods[name] = _PodState(node, node.cluster or self._tracker.state.cluster)
        return name, pod

    def _start_pod(self, name: str, pod: _PodState) -> None:
        node = pod.node
        agent = pod.agent = self._connect_agent(name, node)

        def wait_until(predicate: Callable[[], bool]) -> None:
            while not predicate():
                if agent.exit_event.wait(0.05):
                    raise NodeUnavailableError(name)

        if node.role == "worker":
            wait_until(lambda: self._is_ready(HEAD, node.cluster))
        entries = (entry.partition("=") for entry in agent.call(requests.ReadText("/proc/1/environ")).split("\0"))
        environment = {variable: value for variable, _, value in entries}
        # windthrow's RAY_ADDRESS names the same head, in the form that `cluster.adopt` expects.
        pod_variables = {key: environment[key] for key in node.variable_names if key != "RAY_ADDRESS"}
        self._head_aliases |= {environment[name].partition(":")[0] for name in environment.keys() & _HEAD_VARIABLES}
        is_submitter = name == SUBMITTER
        if not is_submitter:
            self.addresses[name] = node.address
        self._configure_node(agent, {**pod_variables, _ADDRESS_VARIABLE: node.address})
        self._configure_network()
        env_args = ["--unset=RAY_ADDRESS"] if is_submitter else [f"{layout.STARTS_ENGINE_ENV}=1"]
        pod.command = command = ["env", *env_args, *node.shell, environment[layout.CONTAINER_COMMAND_ENV]]
        wait_until(lambda: self._tracker.is_running if is_submitter else self._can_start_ray)
        pod.command = None
        agent.call(requests.RunAsContainer(SUBMITTER if is_submitter else "engine", command))

    def _get_directories(self, name: str) -> dict[str, str]:
        """Include only the network volumes that the pod's template mounts."""
        volumes = {node: group.pod.shares for node, group in {**self._worker_groups, HEAD: self._job.head}.items()}
        volumes[SUBMITTER] = self._job.submitter.shares
        volume_paths = {path for mounts in volumes.values() for path in mounts}
        other_paths = {path: target for path, target in self.plan.directories.items() if path not in volume_paths}
        return {**other_paths, **volumes.get(name, {})}

    def _get_hosts(self) -> dict[str, str]:
        hosts, pods = super()._get_hosts(), dict(self._pods)
        hosts |= {pod.node.host_name: pod.node.address for pod in pods.values()}
        return hosts | dict.fromkeys(self._head_aliases if HEAD in hosts else (), hosts.get(HEAD, ""))

    def _find_pod(self, node: Node) -> _PodState | None:
        return next((pod for pod in list(self._pods.values()) if pod.node is node), None)

    def _handle_event(self, node: Node, event: Event) -> None:
        match self._find_pod(node), event:
            case _PodState() as pod, events.ContainerEnding():
                pod.was_terminated |= event.was_signalled
                pod.has_exited |= not event.was_signalled
                return
            case _PodState(is_ready=False) as pod, events.Output(source="engine") if _READY_MESSAGE in event.text:
                pod.is_ready = True
                self._start_failures.pop(event.node, None)
                self._report(events.NodeReady().set_node(event.node))
        self._report(event)

    def _handle_node_exit(self, name: str, node: Node) -> None:
        pod = self._find_pod(node)
        if not pod or not (pod.was_terminated or pod.has_exited):
            self._record_loss(name, node)
            super()._handle_node_exit(name, node)
            return
        if pod.was_terminated:
            self._check_termination(name, pod, _STATUS_TIMEOUT)
        if name == SUBMITTER:
            return
        self._start_failures[name] = self._start_failures.get(name, 0) + (not pod.is_ready)
        if self._start_failures[name] >= MAX_START_ATTEMPTS:
            self.handle_error(HarnessError(f"ray did not start on {name}; see logs/{name}/engine.log"))
        self._record_loss(name, node)
        self._report(events.NodeDown("fault" if pod.was_evicted else "operator").set_node(name))

    def _check_termination(self, name: str, pod: _PodState, timeout: float) -> None:
        if not (pod.was_evicted or self._poll_until(lambda: pod.cluster in self._tracker.abandoned_clusters, timeout)):
            self.handle_error(HarnessError(f"{name}'s pod was deleted, and neither by a fault nor by KubeRay"))

    def _record_loss(self, name: str, node: Node) -> None:
        """Mark the pod as not ready. Losing the head also ends the driver and invalidates every worker."""
        with self._condition:
            self._last_loss_time = time.monotonic()
            for pod in self._pods.values():
                pod.is_ready &= name != HEAD and pod.node is not node
        if name == HEAD:
            self._tracker.handle_head_loss()

    def _is_ready(self, name: str, cluster: str | None = None) -> bool:
        pod = self._pods.get(name)
        is_current = pod and pod.cluster not in self._tracker.abandoned_clusters and cluster in (None, pod.cluster)
        return bool(pod and pod.is_ready and is_current)

    def _is_healthy(self) -> bool:
        return all(map(self._is_ready, [HEAD, *self._worker_groups]))

    def _is_waiting(self, name: str) -> bool:
        pod = self._pods.get(name)
        return bool(pod and pod.command and not pod.was_terminated)

    def _poll_until(self, predicate: Callable[[], bool], timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while not (predicate() or self._error) and time.monotonic() < deadline:
            time.sleep(0.05)
        return predicate()

    def _wait_for(self, predicate: Callable[[], bool], timeout: float, action: str) -> None:
        if not self._poll_until(predicate, timeout):
            raise HarnessError(self._error or f"KubeRay did not {action} in {timeout}s")
