"""Adds latency to a link."""

from typing import Literal

from pydantic import Field

from windthrow.common.values import Duration
from windthrow.faults.base import DurationMixin, Trait
from windthrow.faults.on_links import ToxicFault


class Latency(ToxicFault, DurationMixin):
    """Delays a link's bytes, in each direction. Evidence: bytes passed through the toxic."""

    kind: Literal["latency"]
    delay: Duration = Field(gt=0)
    """The one-way delay."""
    jitter: Duration | None = None
    """The delay varies by up to this much, up or down."""

    def evaluate_traits(self) -> dict[Trait, bool]:
        return super().evaluate_traits() | {Trait.SLOWS_RANKS: self.traffic != "control" and not self.hits_heartbeats}

    def get_toxic(self) -> tuple[str, dict[str, int]]:
        return "latency", {"latency": round(self.delay * 1000), "jitter": round((self.jitter or 0) * 1000)}
