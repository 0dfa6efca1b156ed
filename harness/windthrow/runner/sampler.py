"""Takes stall samples: the job's resource usage on all nodes while no probe reports."""

import time
from dataclasses import replace

from windthrow.cluster.cluster import Cluster
from windthrow.node.protocol.events import StallSample
from windthrow.node.protocol.requests import ReadUsage
from windthrow.record.stall import get_clock_rate
from windthrow.runner.scheduler.actions import TakeStallSample


class Sampler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._last_sample_time = time.monotonic()
        self._clock_rate = 1.0

    def take_sample(self, request: TakeStallSample) -> StallSample:
        """Take the sample for `request`. Calls must not overlap."""
        # Requests arrive once a second. While an overloaded machine starves the job, the stall clock runs slower.
        time.sleep(min(self._cluster.plan.oversubscription, 1 / self._clock_rate) - 1)
        now = time.monotonic()
        seconds, self._last_sample_time = max(round(now - self._last_sample_time, 4), 0.0001), now
        usage_by_node = self._cluster.call_all(ReadUsage())
        usages = usage_by_node.values()
        sample = StallSample(
            seconds,
            cpu=max((usage.cpu for usage in usages), default=0),
            io=max((usage.io for usage in usages), default=0),
            starved=max((usage.starved for usage in usages), default=0),
            excused=request.is_excused or self._cluster.is_recovering(),
            network=max((usage.network for usage in usages), default=0),
            trickled=max((usage.proxied_bytes for usage in usages if request.is_link_slowed), default=0),
            work=[replace(work, node=node) for node, usage in usage_by_node.items() for work in usage.work],
            sleeps=[replace(sleep, node=node) for node, usage in usage_by_node.items() for sleep in usage.sleeps],
            time_left=round(request.remaining_seconds, 1),
        )
        self._clock_rate = get_clock_rate(sample)
        return sample
