"""Fills the disk of the shared directory or of a node. That disk is a small in-memory one, never the user's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from windthrow.cluster.agent import NodeUnavailableError
from windthrow.cluster.plan import ClusterSpec
from windthrow.common.values import FieldError, Size, format_unknown
from windthrow.engines.services import HEAD
from windthrow.faults.base import DurationMixin, EvidenceCheck, Fault, FaultContext, Trait
from windthrow.node import layout
from windthrow.node.protocol.requests import FillDisk, FindFailedWrite, ReleaseDisk, StopWatchingWrites

_MEBIBYTE = 1 << 20


def _check_disk_size(size: int) -> int:
    if size < 32_000_000:
        raise ValueError("a disk needs at least 32MB; write the unit, as in 2GB")
    return size


class DiskFull(Fault, DurationMixin):
    """Fills a disk, so that writes fail with ENOSPC. Evidence: one of the job's writes failed."""

    kind: Literal["disk_full"]
    where: str = layout.SHARED_DISK
    """`shared`, for the shared directory; or a node, for its working directory, `/tmp` and `/var/tmp`."""
    free: Size = 0
    """The space left free, rounded up to 4KiB pages. Space that the job frees is available to it again."""
    size: Annotated[Size, AfterValidator(_check_disk_size)] = Field("1GiB", validate_default=True)
    """The disk's size, from the start and in the twin too. It uses this much memory when full."""

    static_traits = frozenset({Trait.FAILS_WRITES, Trait.HAS_LATE_EFFECT})
    miss_reason = "no job write failed while the disk was full; fill it earlier, or lower `free`"

    @property
    def small_disks(self) -> Mapping[str, int]:
        return {self.where: -(-self.size // _MEBIBYTE) * _MEBIBYTE}

    def format_target(self) -> str:
        return "in the shared folder" if self.where == layout.SHARED_DISK else f"on {self.where}"

    def check_cluster(self, cluster_spec: ClusterSpec) -> None:
        disk_names = [layout.SHARED_DISK, HEAD, *cluster_spec.worker_names]
        if self.where not in disk_names:
            raise FieldError(format_unknown("disk", self.where, disk_names), "where")
        if self.free >= self.size:
            raise FieldError("`free` must be less than the disk's `size`", "free")
        if cluster_spec.memory and self.where in cluster_spec.worker_names:
            raise FieldError("a worker's full disk is in memory, and would count towards `cluster.memory`", "where")

    @contextmanager
    def inject(self, context: FaultContext) -> Iterator[EvidenceCheck]:
        cluster, directories = context.cluster, layout.list_disk_directories(self.where)
        node_names = [HEAD, *cluster.plan.spec.worker_names] if self.where == layout.SHARED_DISK else [self.where]
        request = FindFailedWrite(context.name, directories, cluster.engine.log_patterns)

        def poll_evidence() -> str | None:
            # A replacement node mounts the same full shared directory, but has its own node disk.
            for agent in cluster.get_agents(node_names) if self.where == layout.SHARED_DISK else agents:
                with suppress(NodeUnavailableError):
                    if failure := agent.call(request):
                        cluster.call_all(StopWatchingWrites(context.name))
                        return f"on {agent.name}, {failure}"
            return None

        agents = cluster.get_agents(node_names)
        if not agents:
            raise NodeUnavailableError(node_names[0])
        for agent in agents:
            agent.call(request)
        for agent in agents:
            agent.call(FillDisk(context.name, directories, self.free, is_last=agent is agents[-1]))
        yield poll_evidence
        cluster.call_all(ReleaseDisk(context.name))
