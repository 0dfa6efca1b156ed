"""The targets of network faults, and their two mechanisms: Toxiproxy and the firewall."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from windthrow.cluster.agent import Agent, NodeUnavailableError
from windthrow.cluster.plan import ClusterSpec, Link
from windthrow.common.values import FieldError, Integer
from windthrow.engines.services import HEAD, S3
from windthrow.faults.base import EvidenceCheck, Fault, FaultContext, FaultMissedError, Trait, check_node, check_rank
from windthrow.node.protocol.requests import AddFilter, AddToxic, ReadCounters, RemoveFilter, RemoveToxic, Request

PAIR_FIELD = Field(min_length=2, max_length=2)


class LinkFault(Fault):
    between: Annotated[list[str], PAIR_FIELD] | None = None
    """Two nodes. The fault covers both directions."""
    ranks: Annotated[list[Annotated[Integer, Field(ge=0)]], PAIR_FIELD] | None = None
    """The nodes that two ranks are on when the fault fires."""
    traffic: Literal["collective", "control", "all"] = "collective"
    """`control` is the engine's own ports; `collective` is all other TCP, which is the boosting library's."""

    @property
    def named_nodes(self) -> list[str]:
        return self.between or []

    @property
    def hits_heartbeats(self) -> bool:
        """Engine heartbeats flow between the head and each worker."""
        return self.traffic != "collective" and HEAD in self.named_nodes and S3 not in self.named_nodes

    def evaluate_traits(self) -> dict[Trait, bool]:
        is_collective = self.traffic == "collective" and S3 not in self.named_nodes
        return super().evaluate_traits() | {
            Trait.NEEDS_COLLECTIVE: is_collective or self.ranks is not None,
            # The engine's own traffic flows between idle nodes too. All other traffic is the job's.
            Trait.ALWAYS_HITS_JOB: is_collective or S3 in self.named_nodes,
            Trait.DETECTED_IMMEDIATELY: is_collective and Trait.ENDS_CONNECTIONS in self.static_traits,
        }

    def format_target(self) -> str:
        source, target = self.between or [f"rank {rank}" for rank in self.ranks or ()]
        return f"between {source} and {target}{self.format_traffic()}"

    def format_traffic(self) -> str:
        return "" if self.traffic == "collective" else f" ({self.traffic} traffic)"

    def check_cluster(self, cluster_spec: ClusterSpec) -> None:
        if (self.between is None) == (self.ranks is None):
            raise FieldError("set exactly one of `between` and `ranks`")
        for index, name in enumerate(self.between or ()):
            check_node(name, cluster_spec, "between", index)
        for index, rank in enumerate(self.ranks or ()):
            check_rank(rank, cluster_spec, "ranks", index)
        if len({*(self.between or self.ranks or ())}) == 1:
            raise FieldError("a link has two different ends", "between" if self.between else "ranks")
        self.check_traffic()

    def check_traffic(self) -> None:
        if S3 in self.named_nodes and self.traffic == "control":
            raise FieldError("`s3` has only one kind of traffic; omit `traffic`", "traffic")

    def get_miss_reason(self) -> str:
        if self.ranks and abs(self.ranks[0] - self.ranks[1]) > 1:
            return f"{self.miss_reason}; only neighbouring ranks, such as [0, 1], are sure to talk to each other"
        return self.miss_reason

    def get_endpoints(self, context: FaultContext) -> list[str]:
        names = self.between or [context.get_process(rank).node for rank in self.ranks or ()]
        if (node := names[0]) == names[1]:
            raise FaultMissedError(f"both ranks were on {node}, with no link between them; give each a worker's CPUs")
        return names


@contextmanager
def _install_rules(
    name: str, requests: Mapping[Agent, Request[None]], cleanup: Request[None]
) -> Iterator[Callable[[], Counter[str]]]:
    """Install a toxic or a filter on each agent, and yield a function that sums their counters."""

    def broadcast_request[T](request: Request[T]) -> list[T]:
        responses = []
        for agent in requests:
            with suppress(NodeUnavailableError):
                responses.append(agent.call(request))
        return responses

    for agent, request in requests.items():
        agent.call(request)
    yield lambda: sum(map(Counter, broadcast_request(ReadCounters(name))), Counter[str]())
    broadcast_request(cleanup)


class ToxicFault(LinkFault):
    """Each endpoint proxies its incoming connections, so the toxic is installed on both."""

    miss_reason = "no bytes crossed that link while the fault was active"

    def get_toxic(self) -> tuple[str, dict[str, int]]:
        """Return Toxiproxy's toxic type and attributes."""
        raise NotImplementedError

    def format_evidence(self, counts: Counter[str]) -> str | None:
        return f"{counts['data']} data packets met the toxic" if counts["data"] else None

    def _get_traffic_classes(self) -> list[str]:
        return ["collective", "control"] if self.traffic == "all" else [self.traffic]

    def list_links(self, cluster_spec: ClusterSpec) -> Iterator[Link]:
        pairs = [self.between] if self.between else itertools.combinations(cluster_spec.worker_names, 2)
        return (Link(min(pair), max(pair), traffic) for pair in pairs for traffic in self._get_traffic_classes())

    @contextmanager
    def inject(self, context: FaultContext) -> Iterator[EvidenceCheck]:
        names = self.get_endpoints(context)
        if Link(min(names), max(names), self._get_traffic_classes()[0]) not in context.cluster.plan.links:
            raise FaultMissedError("one of the ranks was on the head; name the nodes with `between`")
        source, target = map(context.cluster.get_agent, names)
        kind, attributes = self.get_toxic()
        requests = {
            agent: AddToxic(context.name, peer.node.address, self._get_traffic_classes(), kind, attributes)
            for agent, peer in ((source, target), (target, source))
        }
        with _install_rules(context.name, requests, RemoveToxic(context.name)) as read_counters:

            def poll_evidence() -> str | None:
                evidence = self.format_evidence(read_counters())
                return evidence and f"{evidence}, in Toxiproxy between {source.name} and {target.name}"

            yield poll_evidence


class FilterFault(LinkFault):
    node: str | None = None
    """One node, isolated from all others. It is isolated from `s3` only with `traffic: all`."""

    firewall_action: ClassVar[str]
    evidence_template: ClassVar[str]

    @property
    def named_nodes(self) -> list[str]:
        return [self.node] if self.node else super().named_nodes

    @property
    def hits_heartbeats(self) -> bool:
        return (self.traffic != "collective" and self.node != S3) if self.node else super().hits_heartbeats

    def format_target(self) -> str:
        return f"{self.node}{self.format_traffic()}" if self.node else super().format_target()

    def check_cluster(self, cluster_spec: ClusterSpec) -> None:
        if [self.node, self.between, self.ranks].count(None) != 2:
            raise FieldError("set exactly one of `between`, `ranks` and `node`")
        if self.node is None:
            super().check_cluster(cluster_spec)
        check_node(self.node, cluster_spec, "node")
        self.check_traffic()

    @contextmanager
    def inject(self, context: FaultContext) -> Iterator[EvidenceCheck]:
        cluster = context.cluster
        exclusions = {self.node} if self.traffic == "all" else {self.node, S3}
        node, *names = [self.node, *(set(cluster.addresses) - exclusions)] if self.node else self.get_endpoints(context)
        peer_map = {cluster.get_agent(node): [cluster.addresses[peer] for peer in names]}
        for peer in names:
            with suppress(NodeUnavailableError):
                peer_map[cluster.get_agent(peer)] = [cluster.addresses[node]]
        requests = {
            agent: AddFilter(context.name, addresses, self.traffic, cluster.control_ports, self.firewall_action)
            for agent, addresses in peer_map.items()
        }
        with _install_rules(context.name, requests, RemoveFilter(context.name)) as read_counters:
            yield lambda: self.evidence_template.format(count=count) if (count := read_counters()["hit"]) else None
