"""Notifies the engine that a worker will be preempted, and then terminates the worker."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Literal

from pydantic import Field

from windthrow.cluster.agent import CALL_TIMEOUT
from windthrow.cluster.cluster import Cluster
from windthrow.cluster.plan import ClusterSpec
from windthrow.common.values import Duration, FieldError, Integer, format_duration
from windthrow.engines import ENGINES
from windthrow.engines.services import HEAD
from windthrow.faults.base import EvidenceCheck, Fault, FaultContext, FaultMissedError, Trait, check_node, check_rank
from windthrow.node.protocol.requests import FindProcesses, Signal


class Drain(Fault):
    """Sends the engine a worker's preemption notice. Evidence: the engine accepted it, and the node is gone."""

    kind: Literal["drain"]
    node: str | None = None
    """The worker."""
    node_of_rank: Annotated[Integer, Field(ge=0)] | None = None
    """Instead of `node`: the node that this rank is on when the fault fires."""
    notice: Duration = Field("30s", validate_default=True)
    """How long the node stays up after the engine accepts the notice. Training continues meanwhile."""
    replace_after: Duration | None = None
    """The delay after which a replacement joins, with the same name and a new address."""

    static_traits = frozenset({Trait.ENDS_PROCESSES})
    miss_reason = "the training or the job ended within the notice; shorten `notice`, or train for longer"

    @property
    def named_nodes(self) -> list[str]:
        return [self.node] if self.node else []

    def evaluate_traits(self) -> dict[Trait, bool]:
        return super().evaluate_traits() | {Trait.NEEDS_COLLECTIVE: bool(self.node_of_rank)}

    def format_target(self) -> str:
        node = self.node or f"rank {self.node_of_rank}'s node"
        return f"{node} with {format_duration(self.notice)} of notice"

    def check_cluster(self, cluster_spec: ClusterSpec) -> None:
        if (self.node is None) == (self.node_of_rank is None):
            raise FieldError("set exactly one of `node` and `node_of_rank`")
        check_node(self.node, cluster_spec, "node")
        check_rank(self.node_of_rank, cluster_spec, "node_of_rank")
        if self.node and self.node not in cluster_spec.worker_names:
            raise FieldError("only a worker can be drained", "node")

    def get_unsupported_reason(self, cluster_spec: ClusterSpec, versions: Mapping[str, str]) -> str | None:
        engine = ENGINES[cluster_spec.engine]
        if not (cluster_spec.operator or engine.supports_drain(versions)):
            versions_text = f"{engine.min_drain_version} or later, and the stack has {versions[engine.package]}"
            return f"`drain` needs {engine.package} {versions_text}; `kill` with `grace` gives notice by a signal"
        return None

    @contextmanager
    def inject(self, context: FaultContext) -> Iterator[EvidenceCheck]:
        cluster, name = context.cluster, self.node or context.get_process(self.node_of_rank or 0).node
        if name == HEAD:
            raise FaultMissedError("the rank was on the head, and only a worker can be drained")
        agent = cluster.get_agent(name)
        if cluster.plan.spec.operator:
            cluster.evict_node(name, self.notice)
            agent.exit_event.wait(0 if self.notice else CALL_TIMEOUT)
            yield lambda: f"Kubernetes evicted {name}, and it is gone" if agent.exit_event.is_set() else None
            return
        self._send_notice(cluster, name, context.name)
        lock, node_lost = threading.Lock(), threading.Event()

        def terminate_node() -> None:
            # Another fault may have terminated the node meanwhile, and its replacement received no notice.
            if cluster.get_agent(name) is agent:
                with lock:
                    cluster.kill_node(name)
                    node_lost.set()
                if self.replace_after is not None:
                    context.call_later(self.replace_after, lambda: cluster.replace_node(name))

        def poll_evidence() -> str | None:
            # The loss may end the job before the backend has confirmed it.
            with lock:
                return f"{cluster.engine.name} accepted the notice, and {name} is gone" if node_lost.is_set() else None

        # With a zero notice, terminate the node while the ranks are held, to avoid a race with their rounds.
        context.call_later(self.notice, terminate_node) if self.notice else terminate_node()
        yield poll_evidence

    def _send_notice(self, cluster: Cluster, name: str, log: str) -> None:
        engine, worker = cluster.engine, cluster.get_agent(name)
        notice = engine.build_drain_notice(worker.node.address, self.notice)
        if notice.signal:
            daemon, signal = notice.signal
            if not worker.call(Signal(worker.call(FindProcesses(engine.daemons[daemon].pattern)), signal)):
                raise FaultMissedError(f"{engine.name}'s {daemon} was not running on {name}")
        if cluster.get_agent(HEAD).run(log, notice.command, CALL_TIMEOUT) != 0:
            raise FaultMissedError(f"{engine.name} did not accept the notice for {name}; see logs/{HEAD}/{log}.log")
