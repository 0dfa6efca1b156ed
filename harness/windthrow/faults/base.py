"""The base class of faults, and the context in which they are injected."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import ClassVar, NamedTuple, Self

from pydantic import Field, model_validator

from windthrow.cluster.cluster import Cluster
from windthrow.cluster.globs import check_store
from windthrow.cluster.plan import ClusterSpec, Link
from windthrow.common.errors import WindthrowError
from windthrow.common.values import Duration, FieldError, Model, format_duration, format_unknown
from windthrow.engines.base import Outage
from windthrow.engines.services import S3
from windthrow.faults.triggers.at import At, TriggerScope, Written

EvidenceCheck = Callable[[], str | None]
"""Polls once, and returns the evidence that the fault took effect, or None."""


class Trait(Enum):
    """A property of a fault. The scheduler and the checks depend on these, and never on a fault's kind."""

    ENDS_PROCESSES = auto()
    """It may be the cause of any later death of a rank."""
    ENDS_CONNECTIONS = auto()
    """It is withdrawn as soon as it takes effect, and a teardown must not be mistaken for it."""
    ENDS_JOB = auto()
    """It ends the job's run immediately, whatever the job does."""
    REMOVES_HEAD = auto()
    """The head is lost and not replaced."""
    FILLS_NODE_DISK = auto()
    """If a node's disk is then full, a failed write counts against the job, and is not an infrastructure failure."""
    FAILS_WRITES = auto()
    """It causes ENOSPC, and is withdrawn when the job ends."""
    SLOWS_RANKS = auto()
    """It slows a link that carries only the ranks' traffic, so any traffic there is progress."""
    TARGETS_S3 = auto()
    HAS_LATE_EFFECT = auto()
    """It may take effect after the last training, such as when the model is saved."""
    NEEDS_COLLECTIVE = auto()
    """It has no target in a single-process fit."""
    ALWAYS_HITS_JOB = auto()
    """If it takes effect, it has hit the job, whether or not the job has work on `named_nodes`."""
    EXPIRES_WITH_ATTEMPT = auto()
    DETECTED_IMMEDIATELY = auto()
    """The engine and the job detect it immediately, with no timeout or cleanup pending."""
    REACHES_ANY_PROCESS = auto()
    """It could end or inspect a process that is neither the job's nor one of the engine's daemons."""
    INTERRUPTS_SAVE = auto()
    """It can fire in the middle of a save, with `at.written`."""


class FaultMissedError(WindthrowError):
    """The fault had no target. The message gives the reason."""


class Process(NamedTuple):
    node: str
    pid: int


@dataclass(frozen=True)
class Progress:
    """The position of the training when a fault fires."""

    round: int | None = None
    """The next round to be trained."""
    ports: Mapping[int, int] = field(default_factory=dict)
    """The port that each rank is about to listen on."""
    process: Process | None = None
    """The process that is about to save or predict."""
    model_size: int = 0
    """The size of the model that `process` is about to save, or 0 if unknown."""


@dataclass(frozen=True)
class FaultContext:
    name: str
    """Unique in the run, and safe in a firewall rule or a file name."""
    cluster: Cluster
    ranks: Mapping[int, Process]
    call_later: Callable[[float, Callable[[], object]], None]
    """Runs a callback in a thread after a delay, ignoring NodeUnavailableError. No hang is reported until it ends."""
    progress: Progress = field(default_factory=Progress)

    def get_process(self, rank: int) -> Process:
        if rank not in self.ranks:
            detail = f"the ranks were {sorted(self.ranks)}" if self.ranks else "no ranks were assigned yet; set `node`"
            raise FaultMissedError(f"there was no rank {rank}: {detail}")
        return self.ranks[rank]


class Fault(TriggerScope):
    kind: str
    at: At
    """When it fires."""

    static_traits: ClassVar[frozenset[Trait]] = frozenset()
    """The traits of every fault of this kind."""
    miss_reason: ClassVar[str]
    """The message for a fault that was injected, but produced no evidence."""

    @model_validator(mode="after")
    def _check_at(self) -> Self:
        for key in self.model_fields_set & self.at.model_fields_set:
            raise FieldError(f"`{key}` is also given in `at`", key)
        trigger, holds_ranks = self.at.trigger, self.effective_at.hold
        if self.at.once == "checkpointed" and not (trigger.follows_checkpoint and holds_ranks):
            raise FieldError("`once: checkpointed` needs a `round` at which the ranks are held", "at", "once")
        if trigger.written_fraction is not None and not (Trait.INTERRUPTS_SAVE in self.traits and holds_ranks):
            raise FieldError("`written` is only for a `kill` that holds the writer", "at", "written")
        return self

    @property
    def effective_at(self) -> At:
        """`at`, merged with the fault's top-level `training`, `attempt` and `hold`."""
        keys = [key for key, info in TriggerScope.model_fields.items() if getattr(self, key) != info.default]
        return self.at.model_copy(update={key: getattr(self, key) for key in keys})

    @property
    def duration(self) -> float | None:
        return self.lasts if isinstance(self, DurationMixin) else None

    @property
    def named_nodes(self) -> list[str]:
        """The nodes that it targets, whether or not they have a rank."""
        return []

    @property
    def traits(self) -> frozenset[Trait]:
        return self.static_traits | {trait for trait, applies in self.evaluate_traits().items() if applies}

    def evaluate_traits(self) -> dict[Trait, bool]:
        """Return the traits that depend on this fault's keys, each with whether it applies."""
        return dict.fromkeys((Trait.TARGETS_S3, Trait.HAS_LATE_EFFECT), S3 in self.named_nodes)

    @property
    def outage(self) -> Outage | None:
        """The outage that it causes, if the engine can detect that only by a timeout."""
        return None

    @property
    def small_disks(self) -> Mapping[str, int]:
        """The size of each disk that the backend must limit, as `Backend.open_provider` takes them."""
        return {}

    def __str__(self) -> str:
        suffix = f" for {format_duration(self.duration)}" if self.duration else ""
        return f"{self.kind} {self.format_target()}{suffix} {self.effective_at}"

    def format_verbose(self) -> str:
        """Describe the fault for a confirmation prompt, including any command that it would run."""
        return str(self)

    def format_target(self) -> str:
        raise NotImplementedError

    def get_miss_reason(self) -> str:
        return self.miss_reason

    def check_cluster(self, cluster_spec: ClusterSpec) -> None:
        """Raise FieldError if the fault cannot apply to `cluster_spec`."""

    def check_once(self, cluster_spec: ClusterSpec) -> None:
        if isinstance(self.at.once, Written):
            check_store(self.at.once.file, cluster_spec.service_names, "at", "once", "file")

    def get_unsupported_reason(self, cluster_spec: ClusterSpec, versions: Mapping[str, str]) -> str | None:
        """Return why the package `versions` do not support the fault, or None if they do."""
        return None

    def list_links(self, cluster_spec: ClusterSpec) -> Iterator[Link]:
        """Yield the links that must go through Toxiproxy."""
        return iter(())

    def inject(self, context: FaultContext) -> AbstractContextManager[EvidenceCheck]:
        """Inject the fault on entry, or raise FaultMissedError. Withdraw it on exit."""
        raise NotImplementedError


class DurationMixin(Model):
    lasts: Duration | None = Field(None, alias="for", gt=0)
    """How long it lasts. Permanent by default."""


def check_node(name: str | None, cluster_spec: ClusterSpec, *path: str | int) -> None:
    if name == S3 and name not in cluster_spec.node_names:
        raise FieldError("there is a node `s3` only with `services: [s3]`", *path)
    if name is not None and name not in cluster_spec.node_names:
        raise FieldError(format_unknown("node", name, cluster_spec.node_names), *path)


def check_rank(rank: int | None, spec: ClusterSpec, *path: str | int) -> None:
    if rank is not None and rank >= spec.workers * spec.cpus:
        raise FieldError(f"{spec.workers} workers with {spec.cpus} CPUs each cannot have a rank {rank}", *path)
