"""Discards the data that is sent on a link."""

from typing import Literal

from windthrow.engines.base import Outage
from windthrow.faults.base import DurationMixin, Trait
from windthrow.faults.on_links import ToxicFault


class Blackhole(ToxicFault, DurationMixin):
    """Acknowledges a link's bytes and discards them. When it expires, it closes the affected connections."""

    kind: Literal["blackhole"]
    until: Literal["restart"] | None = None
    """`restart` ends it when a rank leaves the attempt: old connections are silently lost, and new ones work."""

    def evaluate_traits(self) -> dict[Trait, bool]:
        return super().evaluate_traits() | {Trait.EXPIRES_WITH_ATTEMPT: self.until is not None}

    @property
    def outage(self) -> Outage | None:
        return Outage.NODE_FROZEN if self.hits_heartbeats else None

    def get_toxic(self) -> tuple[str, dict[str, int]]:
        return "timeout", {"timeout": 0}
