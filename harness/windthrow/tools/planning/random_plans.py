"""Generates a hunt's random fault plans, and the smaller plans to try when one fails.

Each fault ends or its target is replaced, so that a job can survive it.
"""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

from windthrow.engines.services import HEAD
from windthrow.tools.planning import faults
from windthrow.tools.planning.faults import Fields, NotApplicableError
from windthrow.tools.planning.profile import JobProfile

MAX_FAULTS = 3


@dataclass(frozen=True)
class FaultPlan:
    faults: list[Fields]
    """In scenario syntax."""
    rank_count: int
    rounds: range

    def select_faults(self, mask: list[bool]) -> FaultPlan:
        return replace(self, faults=list(compress(self.faults, mask)))


def generate_plan(seed: int, number: int, job: JobProfile) -> FaultPlan:
    """Generate plan `number` of `seed`. It depends only on the arguments, and so not on the parallelism."""
    rng, plan_faults, can_retry = random.Random(f"{seed}/{number}"), list[Fields](), job.has_retries
    for round_ in sorted(rng.sample(job.rounds, min(rng.randint(1, MAX_FAULTS), len(job.rounds)))):
        groups = [group for group in _list_candidates(rng, job, round_) if can_retry or not _is_fatal(job, group[0])]
        group = rng.choice(groups)
        if len(plan_faults) + len(group) <= MAX_FAULTS:
            plan_faults += group
            can_retry = can_retry and not _is_fatal(job, group[0])  # the job is only sure to have one retry
    return FaultPlan(plan_faults, job.rank_count, job.rounds)


def _is_fatal(job: JobProfile, fault: Fields) -> bool:
    node = job.saves[fault["at"]["nth"] - 1].node if "written" in fault["at"] else fault.get("node")
    return node == HEAD


def _list_candidates(rng: random.Random, job: JobProfile, round_: int) -> Iterator[list[Fields]]:
    """Yield each applicable group of faults for `round_`, or for the save at the same fraction of the job."""
    at, rank, duration = {"round": round_}, rng.randrange(job.rank_count), f"{rng.choice((1, 3, 10))}s"
    timing = {"for": duration}
    yield [faults.plan_head_loss(at, duration)]
    yield [kill := faults.plan_rank_fault(job, at, kind="kill", rank=rank)]
    yield [faults.plan_rank_fault(job, at, kind="pause", rank=rank, **timing)]
    yield [faults.plan_rank_fault(job, at, kind="kill", node_of_rank=rank, replace_after=duration)]
    if job.can_be_drained:
        yield [faults.plan_preemption(job, at, rank, duration)]
    with suppress(NotApplicableError):
        yield [faults.plan_link_fault(job, at, rank, kind="reset")]
        yield [faults.plan_link_fault(job, at, rank, kind="close")]
        yield [faults.plan_link_fault(job, at, rank, kind="truncate", bytes=rng.choice((1, 10, 100)))]
        yield [faults.plan_link_fault(job, at, rank, kind="blackhole", **timing)]
        yield [faults.plan_link_fault(job, at, rank, kind="latency", delay="200ms", **timing)]
        yield [faults.plan_link_fault(job, at, rank, kind="partition", traffic="all", **timing)]
    with suppress(NotApplicableError):
        yield [faults.plan_corruption(job, at, how=rng.choice(("truncate", "empty", "delete"))), kill]
    if job.saves and (job.writes_to_shared or job.writes_to_bucket):
        save = job.saves[job.rounds.index(round_) * len(job.saves) // len(job.rounds)]
        yield [faults.plan_torn_save(save, rng.choice(("0%", "50%", "99%")))]
        with suppress(NotApplicableError):
            yield [faults.plan_full_disk(job, save, duration)]
        with suppress(NotApplicableError):
            yield [faults.plan_s3_outage(job, duration, save.nth)]


def get_size(plan: FaultPlan) -> tuple[int, ...]:
    return len(plan.faults), plan.rank_count, len(plan.rounds), sum(_list_trigger_points(plan))


def shrink_plan(plan: FaultPlan, is_scalable: bool) -> Iterator[FaultPlan]:
    """Yield the largest reductions first: fewer faults, then fewer ranks, then earlier triggers and fewer rounds."""
    indexes = range(len(plan.faults))
    if len(indexes) > 1:
        # A run ends at the fault that breaks it, so the last fault is the likeliest cause.
        yield from (plan.select_faults([index == kept_index for index in indexes]) for kept_index in reversed(indexes))
    if len(indexes) > 2:
        yield from (plan.select_faults([index != dropped_index for index in indexes]) for dropped_index in indexes)
    for rank_count in sorted({2, plan.rank_count - 1}):
        if is_scalable and 2 <= rank_count < plan.rank_count:
            yield FaultPlan([_limit_ranks(fault, rank_count) for fault in plan.faults], rank_count, plan.rounds)
    old_points = _list_trigger_points(plan)
    starts = [plan.rounds.start if "round" in fault["at"] else 0 for fault in plan.faults]
    min_points = [min(old_points[index], starts[index] + 1 + index) for index in indexes]
    # With fewer rounds, the save or the checkpoint that a fault needs might never come.
    needs_no_save = all("round" in fault["at"] and fault["kind"] != "corrupt" for fault in plan.faults)
    for points in (min_points, [(old_points[index] + min_points[index]) // 2 for index in indexes], old_points):
        stop = min(points[-1] + 2, plan.rounds.stop) if is_scalable and needs_no_save else plan.rounds.stop
        pairs = zip(plan.faults, points, strict=True)
        moved_faults = [fault | {"at": fault["at"] | {_get_trigger_key(fault): point}} for fault, point in pairs]
        candidate = FaultPlan(moved_faults, plan.rank_count, range(plan.rounds.start, stop))
        if get_size(candidate) < get_size(plan):
            yield candidate


def _get_trigger_key(fault: Fields) -> str:
    return "round" if "round" in fault["at"] else "nth"


def _list_trigger_points(plan: FaultPlan) -> list[int]:
    """Return the number of each fault's round or save."""
    return [fault["at"][_get_trigger_key(fault)] for fault in plan.faults]


def _limit_ranks(fault: Fields, rank_count: int) -> Fields:
    fault = fault | {key: min(fault[key], rank_count - 1) for key in ("rank", "node_of_rank") if key in fault}
    if fault.pop("between", None) or max(fault.get("ranks", [0])) >= rank_count:
        fault["ranks"] = [0, 1]
    return fault
