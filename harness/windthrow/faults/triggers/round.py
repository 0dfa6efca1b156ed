"""`at: {round: N}`."""

from typing import Annotated

from pydantic import Field

from windthrow.common.values import Integer
from windthrow.faults.triggers.base import JobExtent, Trigger
from windthrow.node.protocol.reports import Arrive, Gates, Report


class AtRound(Trigger):
    round: Annotated[Integer, Field(ge=0)]
    """Just before this round's update. Rounds count from 0 in the model, so a resumed job keeps its numbering."""

    follows_checkpoint = True

    def __str__(self) -> str:
        return f"at round {self.round}"

    def get_gates(self) -> Gates:
        return Gates([self.round], [Arrive.kind])

    def matches_report(self, report: Report) -> bool:
        return isinstance(report, Arrive) and report.round == self.round

    def get_unfired_reason(self, extent: JobExtent) -> str:
        if extent.round_count is None:
            return "the probe saw no training"
        if extent.round_count <= self.round:
            return f"training got only as far as round {extent.round_count - 1}; use an earlier `round`"
        return "no targeted attempt reached that round after the fault became due"
