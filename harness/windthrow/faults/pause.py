"""Stops a process, or all of a node's."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from windthrow.cluster.agent import NodeUnavailableError
from windthrow.engines.base import Outage
from windthrow.engines.services import HEAD, S3
from windthrow.faults.base import DurationMixin, EvidenceCheck, FaultContext
from windthrow.faults.on_processes import DRIVER, ProcessFault


class Pause(ProcessFault, DurationMixin):
    """Stops a process, or all of a node's, with SIGSTOP. Evidence: they are in the stopped state."""

    kind: Literal["pause"]

    miss_reason = "it was never seen stopped"

    @property
    def outage(self) -> Outage | None:
        """Nothing monitors the head or `s3`."""
        if self.rank is not None:
            return Outage.RANK_FROZEN
        return None if self.process == DRIVER or {HEAD, S3} & {*self.named_nodes} else Outage.NODE_FROZEN

    @contextmanager
    def inject(self, context: FaultContext) -> Iterator[EvidenceCheck]:
        targets = self.signal_targets(context, "STOP")
        evidence = f"{targets.description} was seen stopped"
        yield lambda: evidence if {*targets.read_states()} - {"gone"} == {"stopped"} else None
        with suppress(NodeUnavailableError):
            targets.send_signal("CONT")
