"""Runs a command on a node."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from windthrow.cluster.plan import ClusterSpec
from windthrow.common.values import Command, to_argv
from windthrow.faults.base import EvidenceCheck, Fault, FaultContext, FaultMissedError, Trait, check_node
from windthrow.node.protocol.requests import CheckLimits

_TIMEOUT = 120


class Exec(Fault):
    """Runs a command on a node, for example to occupy a port or delete a checkpoint. Evidence: it exited 0."""

    kind: Literal["exec"]
    node: str
    """Where it runs, with the job's working directory and variables, and [some more](faults.md#commands)."""
    command: Command
    """A line for `sh`, or a program and its arguments. The ranks are held while it runs, for up to two minutes."""

    static_traits = frozenset({Trait.FILLS_NODE_DISK, Trait.REACHES_ANY_PROCESS})
    miss_reason = "the command did not exit 0"

    def evaluate_traits(self) -> dict[Trait, bool]:
        # A write to that device fails with ENOSPC, although no disk is full.
        return dict.fromkeys((Trait.FAILS_WRITES, Trait.HAS_LATE_EFFECT), "/dev/full" in str(self.command))

    def format_verbose(self) -> str:
        return f"{self}: {self.command}"

    def format_target(self) -> str:
        return f"on {self.node}"

    def check_cluster(self, cluster_spec: ClusterSpec) -> None:
        check_node(self.node, cluster_spec, "node")

    @contextmanager
    def inject(self, context: FaultContext) -> Iterator[EvidenceCheck]:
        # With `env`, a missing program gives status 127, as in a shell.
        command = ["env", "--", *self._format_variables(context), *to_argv(self.command)]
        agent = context.cluster.get_agent(self.node)
        status = agent.run(context.name, command, _TIMEOUT)
        # Check the disks now, before the job can free the space that the command filled.
        agent.call(CheckLimits())
        if status != 0:
            outcome = f"was still running after {_TIMEOUT}s" if status is None else f"exited with status {status}"
            raise FaultMissedError(f"the command {outcome}; see logs/{self.node}/{context.name}.log")
        yield lambda: f"the command exited 0 on {self.node}"

    def _format_variables(self, context: FaultContext) -> list[str]:
        """Return the command's environment assignments. A value is empty if the trigger does not provide it."""
        ranks, progress = sorted(context.ranks.items()), context.progress
        ports = [progress.ports[rank] for rank, proc in ranks if rank in progress.ports and proc.node == self.node]
        return [
            f"WINDTHROW_ROUND={'' if progress.round is None else progress.round}",
            f"WINDTHROW_RANK_NODES={' '.join(proc.node for _, proc in ranks)}",
            f"WINDTHROW_PORTS={' '.join(map(str, ports))}",
        ]
