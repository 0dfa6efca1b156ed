"""Refuses new connections on a link."""

from typing import Literal

from windthrow.faults.base import DurationMixin
from windthrow.faults.on_links import FilterFault


class Refuse(FilterFault, DurationMixin):
    """Refuses new connections, and does not affect open ones. Evidence: the rule's reject counter increased."""

    kind: Literal["refuse"]

    firewall_action = "refuse"
    evidence_template = "the firewall refused {count} connections"
    miss_reason = "nothing tried to connect on that link while the fault was active; use `at: {phase: connect}`"
