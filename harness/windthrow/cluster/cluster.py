"""Starts a cluster's nodes and services, runs jobs on it in sequence, and kills and replaces nodes."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext, suppress
from functools import partial

from windthrow.cluster.agent import CALL_TIMEOUT, Agent, NodeUnavailableError
from windthrow.cluster.plan import MAX_WORKERS, ClusterPlan
from windthrow.common import sqlite_files
from windthrow.common.errors import HarnessError
from windthrow.engines import ENGINES
from windthrow.engines.services import HEAD, NodeInfo, Service
from windthrow.node import layout
from windthrow.node.protocol import requests
from windthrow.node.protocol.events import NodeDown, NodeReady, NodeUp, OutOfMemory, Output
from windthrow.node.protocol.message import Event
from windthrow.node.protocol.reports import Error, Gates, Report
from windthrow.node.protocol.requests import ConfigureJob, Request
lazy from windthrow.cluster.backends.base import Node, NodeProvider

SERVICE_TIMEOUT = 600
MAX_START_ATTEMPTS = 5
_BOOT_ID_PATH = "/proc/sys/kernel/random/boot_id"
_REJOIN_TIMEOUT = 60
"""How long a retry waits for a worker that an active fault may prevent from joining."""
EMPTY_WATCH = ConfigureJob(Gates([], []), [], [])
# These describe the CPU, not the user: some OpenBLAS builds compute wrong results without them.
HOST_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# Nodes share the host's CPUs, so an idle OpenMP thread must not spin.
SETTINGS = {"LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1", "OMP_WAIT_POLICY": "passive"}


def map_nodes[T](names: Iterable[str], function: Callable[[str], T]) -> dict[str, T]:
    """Call `function` on all `names` concurrently. Raise the first error without waiting for the other calls."""
    pool = ThreadPoolExecutor(64)
    try:
        futures = {name: pool.submit(function, name) for name in names}
        return {name: future.result() for name, future in futures.items()}
    finally:
        pool.shutdown(wait=False)


class Cluster:
    def __init__(self, provider: NodeProvider, plan: ClusterPlan, report: Callable[[Event], None]) -> None:
        self.plan = plan
        self.engine = ENGINES[plan.spec.engine]
        self.engine_variables: Mapping[str, str] = plan.environment
        """The user's environment variables that the engine sees. They may set its timeouts."""
        self._report = report
        self._unreported_errors: list[Event] = []
        self.addresses: dict[str, str] = {}
        self.control_ports = [list(ports) for service in plan.services for ports in service.ports]
        self.settings = SETTINGS | {key: value for service in plan.services for key, value in service.settings.items()}
        self.memory_enforcer = provider.memory_enforcer
        self._provider = provider
        self._log_files = {log: files for service in plan.services for log, files in service.log_files.items()}
        self._open_ports: list[int] = []
        self._agents: dict[str, Agent] = {}
        self._watch = EMPTY_WATCH
        self._clock_offsets: dict[str, float] = {}
        """Keyed by boot ID, so that events from nodes on the same kernel keep their exact order."""
        self._generations: dict[str, int] = {}
        self._timed_out_nodes: set[str] = set()
        self._network_lock = threading.Lock()
        self._spawn_lock = threading.Lock()
        self._stop_event = threading.Event()
        """Replaced at each start of the engine."""

    def get_agent(self, name: str) -> Agent:
        if agent := self._agents.get(name):
            return agent
        raise NodeUnavailableError(name)

    def get_agents(self, names: Iterable[str]) -> list[Agent]:
        """Return the agents of those `names` that are up."""
        return [agent for name in names if (agent := self._agents.get(name))]

    def call_any[T](self, request: Request[T]) -> T:
        """Send `request` to the first node that is up, starting with the head, and return the reply."""
        for name in self.plan.spec.node_names:
            with suppress(NodeUnavailableError):
                return self.get_agent(name).call(request)
        raise NodeUnavailableError("every node")

    def call_all[T](self, request: Request[T], timeout: float = CALL_TIMEOUT) -> dict[str, T]:
        """Send `request` to every node that is up, and return the replies by node name."""
        replies = {}

        def call_node(name: str) -> None:
            with suppress(NodeUnavailableError):
                replies[name] = self.get_agent(name).call(request, timeout)

        map_nodes(list(self._agents), call_node)
        return replies

    def start_nodes(self) -> None:
        names = self.plan.spec.node_names
        agents = map_nodes(names, self._start_node)
        map_nodes(names, lambda name: self._configure_node(agents[name]))
        self._configure_network()

    def start_services(self) -> None:
        for service in self.plan.services:
            self._start_on_all_nodes(service)

    def set_watch(self, watch: ConfigureJob) -> None:
        """Set what the nodes, and their replacements, monitor during the next job."""
        self._watch = watch
        self.call_all(watch)

    def start_job(self, command: list[str]) -> int:
        """Start `command` on the head and return its PID. Its exit is reported as `JobExit`."""
        return self.get_agent(HEAD).call(requests.Spawn("job", command))

    def find_driver(self) -> list[int]:
        """Return the PID of the job's driver on the head, or `[]` if it is not running."""
        return self.get_agent(HEAD).call(requests.FindProcesses(name="job"))

    def is_recovering(self) -> bool:
        """Return whether an operator is replacing nodes, in which case a waiting job is not hung."""
        return False

    def end_job(self) -> None:
        """Kill the job's remaining processes. Files, and nodes killed or replaced by faults, are not restored."""
        self.call_all(requests.EndJob())
        self.set_watch(EMPTY_WATCH)

    def stop_engine(self) -> None:
        """Kill the job and the engine on every node. Disks, faults and other services are unaffected."""
        with self._spawn_lock:
            self._stop_event.set()

        def stop_on_node(name: str) -> None:
            with suppress(NodeUnavailableError):
                self.get_agent(name).call(requests.EndEngine())
                self.get_agent(name).call(requests.Flush())

        map_nodes([HEAD, *self.plan.spec.worker_names], stop_on_node)

    def restart_engine(self, has_active_faults: bool) -> None:
        """Start the engine on the live nodes. If `has_active_faults`, a worker that cannot join keeps retrying."""
        stop_event = self._stop_event = threading.Event()

        def update_environment(name: str) -> None:
            with suppress(NodeUnavailableError):
                self.get_agent(name).call(requests.SetVariables(self._build_environment(name)))

        def join_cluster(name: str) -> None:
            with suppress(NodeUnavailableError):
                while not stop_event.is_set():
                    with suppress(HarnessError) if has_active_faults else nullcontext():
                        self._start_service(self.engine, name)
                        return
                    self.get_agent(name).call(requests.EndEngine())
                    stop_event.wait(1)

        map_nodes(self.plan.spec.node_names, update_environment)
        self._start_service(self.engine, HEAD)
        pool = ThreadPoolExecutor(MAX_WORKERS)
        futures = [pool.submit(join_cluster, name) for name in self.plan.spec.worker_names]
        pool.shutdown(wait=False)
        for future in wait(futures, _REJOIN_TIMEOUT if has_active_faults else None).done:
            future.result()

    def kill_node(self, name: str) -> None:
        """Kill the node `name`, and wait until it has exited."""
        agent = self.get_agent(name)
        agent.call(requests.Flush())
        if not self._agents.pop(name, None):
            raise NodeUnavailableError(name)
        if name == HEAD:
            self._stop_event.set()
        self._report(NodeDown("fault").set_node(name))
        agent.node.kill()
        with self._network_lock:
            self._admit_peers()

    def evict_node(self, name: str, grace_seconds: float) -> None:
        """Evict the node through Kubernetes, with a grace period of `grace_seconds`. Requires `cluster.operator`."""
        raise NotImplementedError

    def replace_node(self, name: str) -> None:
        """Start a new node as `name`, with a new address and none of the old node's files or faults."""
        self._configure_node(self._start_node(name))
        self._configure_network()
        for service in self.plan.services:
            if any(name in stage for stage in service.get_stages(self.plan.spec.worker_names)):
                self._start_service(service, name)

    def set_reporter(self, report: Callable[[Event], None]) -> None:
        """Send all later events to `report`, from any thread, after the errors buffered between jobs."""
        self._report = report
        while self._unreported_errors:
            report(self._unreported_errors.pop(0))

    def stop_reporting(self) -> None:
        """Discard all later events, even node exits, but buffer errors for the next reporter."""
        self._report = lambda event: self._unreported_errors.append(event) if isinstance(event, Error) else None

    def _start_node(self, name: str) -> Agent:
        node = self._provider.start_node(name, self._get_memory_limit(name))
        self.addresses[name] = node.address
        return self._connect_agent(name, node)

    def _connect_agent(self, name: str, node: Node) -> Agent:
        generation = self._generations[name] = self._generations.get(name, 0) + 1
        clock_offset = 0.0

        def on_event(event: Event) -> None:
            if event.t:
                event.t -= clock_offset
            if isinstance(event, Report):
                event.fit = f"{name}.{generation}.{event.fit}"
            self._handle_event(node, event.set_node(name))

        def on_end() -> None:
            if name in self._agents and self._agents[name].node is node:
                del self._agents[name]
                self._handle_node_exit(name, node)

        agent = Agent(name, node, on_event, on_end)
        try:
            boot_id = agent.call(requests.ReadText(_BOOT_ID_PATH))
            if boot_id not in self._clock_offsets:
                self._clock_offsets.setdefault(boot_id, agent.measure_clock_offset())
        except NodeUnavailableError:
            raise HarnessError(f"{name} did not start: {node.get_exit_reason().detail}") from None
        clock_offset = self._clock_offsets[boot_id]
        return agent

    def _handle_event(self, node: Node, event: Event) -> None:
        message = self.engine.start_timeout_message
        if message and isinstance(event, Output) and event.source == "engine" and message in event.text:
            self._timed_out_nodes.add(event.node)
        self._report(event)

    def _handle_node_exit(self, name: str, node: Node) -> None:
        """Report the exit of a node that no fault killed."""
        exit_reason = node.get_exit_reason()
        if exit_reason.is_oom:
            self._report(OutOfMemory("kernel").set_node(name))
            self._report(NodeDown("memory").set_node(name))
        else:
            self._report(Error(f"the node exited unexpectedly: {exit_reason.detail}").set_node(name))

    def _get_memory_limit(self, name: str) -> int | None:
        return self.plan.spec.memory if name in self.plan.spec.worker_names else None

    def _get_node_info(self, name: str) -> NodeInfo:
        plan, memory = self.plan, self._get_memory_limit(name)
        cpus, resources = (plan.spec.cpus, plan.spec.resources) if name in plan.spec.worker_names else (0, {})
        return NodeInfo(
            name=name,
            address=self.addresses.get(name, name),
            head_address=self.addresses.get(HEAD, HEAD),
            cpus=cpus,
            memory=memory,
            versions=plan.versions,
            has_dashboard=plan.has_dashboard,
            uses_fork_server=plan.uses_fork_server,
            memory_limit=plan.spec.memory_limit,
            resources=resources,
        )

    def _build_environment(self, node: str, pod_variables: Mapping[str, str] = frozendict()) -> list[str]:
        environment = {name: os.environ[name] for name in HOST_VARIABLES if name in os.environ}
        environment |= {"PATH": layout.PATH, "HOME": layout.HOME, "WINDTHROW_SHARED": layout.SHARED, **self.settings}
        if node == HEAD and self.plan.spec.adopt:
            address = self.engine.get_address(self._get_node_info(node))
            environment[layout.ADOPT_ENV] = f"{self.engine.name} {address} {self.plan.spec.workers}"
        for service in self.plan.services:
            environment |= service.get_environment(self._get_node_info(node))
        return [f"{name}={value}" for name, value in {**environment, **pod_variables, **self.plan.environment}.items()]

    def _configure_node(self, agent: Agent, pod_variables: Mapping[str, str] = frozendict()) -> None:
        disks = {disk: size for disk, size in self.plan.small_disks.items() if disk in (layout.SHARED_DISK, agent.name)}
        request = requests.Configure(
            environment=self._build_environment(agent.name, pod_variables),
            working_directory=self.plan.working_directory,
            secrets=list(self.plan.secrets),
            log_files=self._log_files,
            job_process_pattern=self.engine.job_process_pattern,
            memory_limit=self._get_memory_limit(agent.name),
            memory_enforcer=self.memory_enforcer,
            small_disks={path: size for disk, size in disks.items() for path in layout.list_disk_directories(disk)},
            directories=self._get_directories(agent.name),
            poll_multiplier=self.plan.oversubscription,
            open_ports=self._open_ports if self._provider.has_external_route else None,
        )
        agent.call(request)
        agent.call(self._watch)
        if agent.name not in self.plan.spec.service_names:
            agent.upload_files(self.plan.files)
            for name, file in self.plan.databases.items():
                if not name.startswith(f"{layout.SHARED}/") or (agent.name, self._generations[agent.name]) == (HEAD, 1):
                    with sqlite_files.create_snapshot(file) as parts:
                        agent.upload_files({name + suffix: part for suffix, part in parts.items()})
        if self._generations[agent.name] == 1:
            for service in self.plan.services:
                agent.upload_files(service.get_initial_files(agent.name))
        self._agents[agent.name] = agent
        self._report(NodeUp(agent.node.address).set_node(agent.name))

    def _get_directories(self, name: str) -> dict[str, str]:
        return dict(self.plan.directories)

    def _admit_peers(self) -> None:
        """Allow traffic between live nodes only: a dead node's address may be reassigned outside the cluster."""
        if self._provider.has_external_route:
            self.call_all(requests.AdmitPeers([agent.node.address for agent in list(self._agents.values())]))

    def _configure_network(self) -> None:
        """Send each node the host table, and the peers whose traffic goes through Toxiproxy."""

        def intercept_links(name: str) -> None:
            edges = [(link.node_a, link.node_b, link.traffic) for link in self.plan.links]
            edges += [(target, source, traffic) for source, target, traffic in edges]
            links = [[hosts[peer], traffic] for source, peer, traffic in edges if source == name and peer in hosts]
            if links:
                with suppress(NodeUnavailableError):
                    agent = self.get_agent(name)
                    agent.call(requests.Intercept(agent.node.address, self.control_ports, links))

        with self._network_lock:
            hosts = self._get_hosts()
            self._admit_peers()
            self.call_all(requests.WriteHosts(hosts))
            map_nodes(list(self._agents), intercept_links)

    def _get_hosts(self) -> dict[str, str]:
        hosts = dict(self.addresses)
        for service in self.plan.services:
            hosts |= {alias: hosts[name] for alias, name in service.get_aliases().items()}
        return hosts

    def _start_on_all_nodes(self, service: Service) -> None:
        for stage in service.get_stages(self.plan.spec.worker_names):
            map_nodes(stage, partial(self._start_service, service))

    def _start_service(self, service: Service, name: str) -> None:
        """Start `service` on the node `name`. An engine stopped before or during this waits for `restart_engine`."""
        log, stop_event = ("engine", self._stop_event) if service is self.engine else (service.name, threading.Event())
        agent = self.get_agent(name)
        for _ in range(MAX_START_ATTEMPTS):
            with self._spawn_lock:
                if stop_event.is_set():
                    return
                self._timed_out_nodes.discard(name)
                agent.call(requests.Spawn(log, service.get_start_command(self._get_node_info(name))))
            status, deadline = None, time.monotonic() + SERVICE_TIMEOUT
            while status is None and name not in self._timed_out_nodes and time.monotonic() < deadline:
                status = agent.call(requests.Wait(log, 1))
            if status == 0 or stop_event.is_set() or name not in self._timed_out_nodes:
                break
            agent.call(requests.EndEngine())
            agent.call(requests.Flush())
        if stop_event.is_set():
            return
        if status != 0:
            cause = f"in {SERVICE_TIMEOUT}s" if status is None else f"(status {status})"
            if name in self._timed_out_nodes:
                cause = (
                    f"within its own timeout in {MAX_START_ATTEMPTS} attempts, probably because the CPUs are overloaded"
                )
            raise HarnessError(f"{service.name} did not start on {name} {cause}; see logs/{name}/{log}.log")
        self._report(NodeReady().set_node(name))
