"""Resets the connections on a link."""

from collections import Counter
from typing import Literal

from windthrow.faults.base import Trait
from windthrow.faults.on_links import ToxicFault


class Reset(ToxicFault):
    """Answers the next bytes on a link with a TCP reset to both ends. Evidence: Toxiproxy sent the RST."""

    kind: Literal["reset"]

    static_traits = frozenset({Trait.ENDS_CONNECTIONS})
    miss_reason = "no open connection on that link carried bytes while the fault was active"

    def get_toxic(self) -> tuple[str, dict[str, int]]:
        return "reset_peer", {"timeout": 0}

    def format_evidence(self, counts: Counter[str]) -> str | None:
        return "an open connection that carried bytes ended in RST" if counts["data"] and counts["rst_sent"] else None
