"""Drops the packets on a link."""

from typing import Literal

from windthrow.engines.base import Outage
from windthrow.faults.base import DurationMixin
from windthrow.faults.on_links import FilterFault


class Partition(FilterFault, DurationMixin):
    """Drops packets silently. Evidence: the rule's drop counter increased."""

    kind: Literal["partition"]

    firewall_action = "drop"
    evidence_template = "the firewall dropped {count} packets"
    miss_reason = "no packet was sent on that link while the fault was active"

    @property
    def outage(self) -> Outage | None:
        return Outage.NODE_PARTITIONED if self.hits_heartbeats else None
