"""Limits a link's bandwidth."""

from typing import Literal

from pydantic import Field

from windthrow.common.values import Rate
from windthrow.faults.base import DurationMixin, Trait
from windthrow.faults.on_links import ToxicFault


class Bandwidth(ToxicFault, DurationMixin):
    """Limits each connection on a link, in each direction. Evidence: bytes passed through the toxic."""

    kind: Literal["bandwidth"]
    rate: Rate = Field(ge=1000)
    """Bytes per second, such as `100KB/s`. At least `1KB/s`."""

    def evaluate_traits(self) -> dict[Trait, bool]:
        return super().evaluate_traits() | {Trait.SLOWS_RANKS: self.traffic != "control" and not self.hits_heartbeats}

    def get_toxic(self) -> tuple[str, dict[str, int]]:
        return "bandwidth", {"rate": self.rate // 1000}
