"""Closes a connection in the middle of a message."""

from collections import Counter
from typing import Literal

from pydantic import Field

from windthrow.common.values import Size
from windthrow.faults.base import Trait
from windthrow.faults.on_links import ToxicFault


class Truncate(ToxicFault):
    """Passes a number of bytes, then closes the connection. Evidence: Toxiproxy sent the FIN."""

    kind: Literal["truncate"]
    bytes: Size = Field(1, ge=1)
    """How many more bytes pass, in whichever direction reaches that count first."""

    static_traits = frozenset({Trait.ENDS_CONNECTIONS})
    miss_reason = "no connection on that link carried that many more bytes"

    def get_toxic(self) -> tuple[str, dict[str, int]]:
        return "limit_data", {"bytes": self.bytes}

    def format_evidence(self, counts: Counter[str]) -> str | None:
        has_ended = counts["data"] and counts["fin_sent"]
        return f"a connection ended in FIN after {self.bytes} more bytes" if has_ended else None
