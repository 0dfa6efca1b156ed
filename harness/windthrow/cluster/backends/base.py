"""The backend interface. A backend starts and kills nodes; everything else goes through a node's agent.

Every node has its own address and host name, a writable /etc/hosts, a private /tmp and /dev/shm, `nft`, libgomp,
CAP_NET_ADMIN and CAP_SYS_PTRACE over itself, no route out of the cluster, and the directories of `node.layout`. Its
first process is `layout.AGENT_COMMAND`, which communicates on standard input and output, and exits on EOF.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Literal, Protocol

from windthrow.stacks import Lock


class BackendFeature(Enum):
    """An optional backend feature. The value names the scenario setting that requires it."""

    OPERATOR = "`cluster.operator`"
    SMALL_SHARED_DISK = "`disk_full` on the shared directory"


@dataclass(frozen=True)
class Prerequisite:
    name: str
    is_met: bool
    detail: str
    """What was detected or, if the requirement is not met, how to fix it."""


@dataclass(frozen=True)
class ExitReason:
    """Why a node exited without being killed."""

    detail: str
    is_oom: bool = False


class Node(Protocol):
    address: str

    def send(self, data: bytes) -> None:
        """Write all of `data` to the agent. Raise OSError if the node has exited."""

    def receive(self) -> bytes:
        """Block until the agent has output and return it, or `b""` after exit. May run concurrently with `send`."""

    def kill(self) -> None:
        """Kill the node without a termination signal, and wait until it has exited."""

    def get_exit_reason(self) -> ExitReason: ...


class NodeProvider(Protocol):
    """Starts one run's nodes, and owns their network, shared directory and object directory."""

    memory_enforcer: Literal["kernel", "agent"]
    has_external_route: bool
    """If True, each agent must block that route before anything else runs."""

    def start_node(self, name: str, memory: int | None) -> Node:
        """Start a node limited to `memory` bytes. Must be thread-safe; a killed node's `name` may be reused."""


class Backend(Protocol):
    """A module with these members. Each function raises HarnessError on a host failure."""

    FEATURES: frozenset[BackendFeature]

    def check_prerequisites(self) -> list[Prerequisite]: ...

    def get_architecture(self) -> str:
        """Return the nodes' CPU architecture: `x86_64` or `aarch64`."""

    def get_memory_limit(self) -> int | None:
        """Return the bytes available to all nodes together, if that may be less than the host's memory."""

    def open_provider(
        self, lock: Lock, mounts: Mapping[str, Path], log: Callable[[str], None], small_disks: Mapping[str, int]
    ) -> AbstractContextManager[NodeProvider]:
        """Build the nodes' dependencies (cached; slow steps go to `log`). Exiting the context kills every node.

        Each of `mounts` appears read-only at its path. A relative path is resolved against `layout.WORK`.

        `small_disks` maps a node's name or `layout.SHARED_DISK` to a size. That disk's directories are then on
        a tmpfs of exactly that size, which is removed with the nodes, even if the harness is killed.
        """

    def remove_orphans(self) -> list[str]:
        """Remove the resources of dead runs, and return their names."""

    def purge_cache(self) -> list[str]:
        """Remove what the backend has cached outside the cache directory, and return the names."""
