"""`at: {log: TEXT}`."""

from collections.abc import Set
from typing import Annotated

from pydantic import AfterValidator

from windthrow.common.values import NonEmptyText
from windthrow.faults.triggers.base import Trigger


def _check_single_line(text: str) -> str:
    if "\n" in text:
        raise ValueError("the text must be one line")
    return text


class AtText(Trigger):
    log: Annotated[NonEmptyText, AfterValidator(_check_single_line)]
    """When any node prints this text."""

    def __str__(self) -> str:
        return f"at the text {self.log!r}"

    def get_texts(self) -> list[str]:
        return [self.log]

    def is_due(self, elapsed_seconds: float, seen_texts: Set[str]) -> bool:
        return self.log in seen_texts
