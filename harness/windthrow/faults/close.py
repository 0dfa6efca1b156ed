"""Closes the connections on a link cleanly."""

from collections import Counter
from typing import Literal

from windthrow.faults.base import Trait
from windthrow.faults.on_links import ToxicFault


class Close(ToxicFault):
    """Closes a link's open connections immediately. Evidence: one that had carried bytes received a FIN."""

    kind: Literal["close"]

    static_traits = frozenset({Trait.ENDS_CONNECTIONS})
    miss_reason = "that link had no open connection that had carried bytes"

    def get_toxic(self) -> tuple[str, dict[str, int]]:
        return "disable", {}

    def format_evidence(self, counts: Counter[str]) -> str | None:
        return "an open connection that had carried bytes ended in FIN" if counts["fin_sent"] else None
