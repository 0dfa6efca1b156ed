"""Blocks the ranks for a fixed time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field

from windthrow.cluster.plan import ClusterSpec
from windthrow.common.values import Duration, FieldError, format_duration
from windthrow.faults.base import EvidenceCheck, Fault, FaultContext

MAX_DELAY_SECONDS = 300


class Delay(Fault):
    """Blocks the ranks at its trigger, and breaks nothing. It shows how a job behaves when it only loses time."""

    kind: Literal["delay"]
    wait: Duration = Field(alias="for", gt=0, le=MAX_DELAY_SECONDS)
    """How long the ranks are blocked, up to 5 minutes."""

    miss_reason = "the job ended first"

    def format_target(self) -> str:
        return f"the ranks for {format_duration(self.wait)}"

    def check_cluster(self, cluster_spec: ClusterSpec) -> None:
        if not (self.effective_at.hold and self.at.trigger.get_gates().kinds):
            raise FieldError("`delay` requires a trigger that holds the ranks: a `round` or a `phase`", "at")

    @contextmanager
    def inject(self, context: FaultContext) -> Iterator[EvidenceCheck]:
        time.sleep(self.wait)
        yield lambda: f"the ranks were held for {format_duration(self.wait)}"
