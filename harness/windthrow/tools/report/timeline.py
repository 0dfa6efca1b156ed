"""The geometry of a run's timeline, with a lane for each rank.

Rounds take milliseconds and restarts take seconds, so time is not to scale: rounds share about half of the width, and
waits are compressed into the rest. The order of events is preserved.
"""

import itertools
import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from windthrow.node.protocol.events import JobExit, JobFailed, JobStart, Stall, Timeout
from windthrow.node.protocol.message import Event
from windthrow.node.protocol.reports import Error
from windthrow.record.attempts import Fit
from windthrow.record.history import History

LEFT, RIGHT = 0.0, 900.0
PLOT_WIDTHS = (230, 520, 900)
"""The minimum width in pixels of each set of labels. style.css shows the set that fits."""
MAX_FITS = 256
_MAX_BLOCKS, _MAX_LANE_BLOCKS = 50, 100
_TICK_SPACING, _CHAR_PX, _END_MARK_PX = 46, 6, 16


class Span(NamedTuple):
    kind: str
    """`round`, `redone`, `idle`, `stuck` or `restart`."""
    x: float
    width: float
    text: str

    def fit_text(self, plot_width: int) -> str:
        """Return `text` if it fits in the span, or else its duration if that does."""
        texts, pixels = (self.text, *re.findall(r"[\d.]+s\b", self.text)), self.width * plot_width / RIGHT
        return next((text for text in texts if _CHAR_PX * len(text) + _END_MARK_PX < pixels), "")


class Mark(NamedTuple):
    x: float
    text: str
    kind: str = ""
    detail: str = ""


@dataclass
class Lane:
    name: str
    spans: list[Span] = field(default_factory=list)
    captions: list[Mark] = field(default_factory=list)
    ends: list[Mark] = field(default_factory=list)
    end_time: float = 0

    def fit_captions(self, plot_width: int) -> Iterator[Mark]:
        """Yield each caption, shortened to the space before the next, at most down to its numbers."""
        for caption, stop in zip(self.captions, [*(item.x for item in self.captions[1:]), RIGHT], strict=False):
            rounds, pixels = caption.text.rpartition(", ")[2], (stop - caption.x) * plot_width / RIGHT
            numbers, prefix = "-".join(re.findall(r"\d+", rounds)), f"#{caption.detail}: " if caption.detail else ""
            full_text = f"training {caption.detail}: {caption.text}" if prefix else caption.text
            texts = filter(None, (full_text, prefix + rounds, prefix + numbers, prefix[:-2]))
            yield from [caption._replace(text=text) for text in texts if _CHAR_PX * (len(text) + 1) <= pixels][:1]


@dataclass(frozen=True)
class Timeline:
    job: Lane
    lanes: list[Lane]
    faults: list[tuple[Mark, float]]
    """Each fault's mark, and the width of the time for which it was active."""
    ticks: list[Mark]
    """The most important first."""
    omitted_count: int
    notes: list[str]
    """Why a duration in the verdict differs from the timeline's."""

    def fit_ticks(self, plot_width: int) -> list[Mark]:
        ticks: list[Mark] = []
        for tick in self.ticks:
            if all(abs(tick.x - other.x) * plot_width / RIGHT >= _TICK_SPACING for other in ticks):
                ticks.append(tick)
        return ticks


def _weigh_gap(seconds: float) -> float:
    return math.log1p(4 * seconds) + 0.1


class Scale:
    def __init__(self, times: Iterable[float], round_times: set[float]) -> None:
        self._times = sorted({*times, *round_times})
        weights = [
            (11 / len(round_times) + _weigh_gap(gap) / 4 * (gap > 1)) if end in round_times else _weigh_gap(gap)
            for start, end in itertools.pairwise(self._times)
            for gap in [end - start]
        ]
        total = sum(weights) or 1
        self._xs = [LEFT + (RIGHT - LEFT) * offset / total for offset in itertools.accumulate(weights, initial=0)]

    def __call__(self, time: float) -> float:
        index = bisect_right(self._times, time)
        if index in (0, len(self._times)):
            return round(self._xs[max(index - 1, 0)], 1)
        (start, end), (left, right) = self._times[index - 1 : index + 1], self._xs[index - 1 : index + 1]
        return round(left + (right - left) * (time - start) / (end - start), 1)

    def make_span(self, kind: str, start: float, end: float, text: str) -> Span:
        return Span(kind, self(start), round(max(self(end) - self(start), 0), 1), text)


class _FitInTraining(NamedTuple):
    fit: Fit
    prior_rounds: int
    """The number of rounds that the training's earlier attempts reached."""
    restart_time: float | None
    """When the previous attempt ended."""
    max_blocks: int
    training_number: str
    """Empty if the job has one training."""


def _iter_fits(history: History) -> Iterator[_FitInTraining]:
    max_blocks = min(max(_MAX_LANE_BLOCKS // max(len(history.attempts), 1), 1), _MAX_BLOCKS)
    for number, training in enumerate(history.trainings, 1):
        label = str(number) if len(history.trainings) > 1 else ""
        repeated = training.repeated_training
        prior_rounds, restart_time = repeated.last_attempt.completed_rounds if repeated else 0, None
        for attempt in training.attempts:
            yield from (_FitInTraining(fit, prior_rounds, restart_time, max_blocks, label) for fit in attempt.fits)
            prior_rounds = max(prior_rounds, attempt.completed_rounds)
            restart_time = attempt.last_active_time if attempt.is_running else attempt.ended_fits[0].end.t


def _iter_blocks(item: _FitInTraining) -> Iterator[tuple[int, int, float, float]]:
    """Yield the first and last round and the start and end time of each block, which is all redone or all new."""
    fit, base = item.fit, item.fit.start.round or 0
    total = len(fit.round_times)
    bounds = {*range(0, total, -(-total // item.max_blocks) or 1), total, min(max(item.prior_rounds - base, 0), total)}
    for low, high in itertools.pairwise(sorted(bounds)):
        yield base + low, base + high - 1, fit.round_times[low - 1] if low else fit.start.t, fit.round_times[high - 1]


def _format_rounds(low: int, high: int) -> str:
    return f"round {low}" if low == high else f"rounds {low} to {high}"


def build_timeline(history: History) -> Timeline | None:
    start = history.get_first(JobStart)
    if not start:
        return None
    items = sorted(_iter_fits(history), key=lambda item: item.fit.start.t)
    fits = items[:MAX_FITS]
    stall = history.get_first(Stall)
    end_event = history.get_first(JobExit) or stall or history.get_first(Timeout) or history.get_first(Error)
    all_faults = sorted(history.faults.items())
    fault_map = {index: (fault.fire_time, fault) for index, fault in all_faults if fault.fire_time is not None}
    fit_set = {item.fit for item in fits}
    attempts = [attempt for attempt in history.attempts if attempt.representative_fit in fit_set]
    representatives = {attempt.representative_fit for attempt in attempts}
    times = [start.t, *(time for time, _ in fault_map.values()), *([end_event.t] if end_event else [])]
    times += [event.t for event in (*history.get_events(JobFailed), *history.get_events(JobStart))]
    times += [time for attempt in attempts for time in (attempt.start_time, attempt.last_active_time)]
    times += [fault.withdraw_time for _, fault in fault_map.values() if fault.withdraw_time and not end_event]
    times += [attempt.ended_fits[-1].end.t for attempt in attempts if attempt.ended_fits and not stall]
    scale = Scale(times, {block[3] for item in fits if item.fit in representatives for block in _iter_blocks(item)})
    end = end_event.t if end_event else max(times)

    lanes: dict[tuple[bool, int], list[Lane]] = {}
    for item in fits:
        fit = item.fit
        # Concurrent trainings, such as a tuner's, each need a lane for the rank.
        rank_lanes = lanes.setdefault((not fit.start.group, fit.start.rank or 0), [])
        lane = next((lane for lane in rank_lanes if lane.end_time <= fit.start.t), None)
        if not lane:
            rank = "?" if fit.start.rank is None else fit.start.rank
            rank_lanes.append(lane := Lane(f"rank {rank}" if fit.start.group else "local fit"))
        _add_fit(lane, item, scale, end, stall)

    job = _build_job_lane(history, scale, end)
    if end_event:
        job.ends.append(_build_end_mark(end_event, scale(end)))
    faults = []
    for index, (time, fault) in fault_map.items():
        mark = Mark(scale(time), str(index + 1), "landed" if fault.evidence else "missed")
        faults.append((mark, scale.make_span("", time, fault.withdraw_time or time, "").width))
    tick_times = [start.t, end, *(time for time, _ in fault_map.values()), *sorted(times)]
    ticks = [Mark(scale(time), f"{time - start.t:.1f}s") for time in tick_times]
    sorted_lanes = [lane for key in sorted(lanes) for lane in lanes[key]]
    return Timeline(job, sorted_lanes, faults, ticks, len(items) - len(fits), list(_explain_clocks(history, start)))


def _explain_clocks(history: History, start: JobStart) -> Iterator[str]:
    if stall := history.get_first(Stall):
        seconds = stall.t - max((fit.last_active_time for fit in history.fits.values()), default=start.t)
        if seconds - stall.seconds >= 1:
            yield (
                f"The verdict counts {stall.seconds:.0f}s of the last {seconds:.0f}s: "
                "its clock leaves out time in which the job did other work, slept or waited for a CPU."
            )
    if seconds := history.get_skipped_seconds():
        yield f"The timeline omits {seconds:.1f}s of skipped waiting, which the verdict's durations include."


def _build_job_lane(history: History, scale: Scale, end: float) -> Lane:
    """Return a lane with each run of the job, and the waits between them."""
    lane, starts, failures = Lane("job"), history.get_events(JobStart), history.get_events(JobFailed)
    for start, stop in zip(starts, [*(event.t for event in failures), end], strict=False):
        lane.spans.append(scale.make_span("idle", start.t, stop, f"the job ran for {stop - start.t:.1f}s"))
    for failure, retry in zip(failures, starts[1:], strict=False):
        lane.spans.append(scale.make_span("restart", failure.t, retry.t, f"{retry.t - failure.t:.1f}s to run it again"))
        lane.ends.append(_build_end_mark(failure, scale(failure.t)))
    return lane


def _build_end_mark(end_event: Event, x: float) -> Mark:
    match end_event:
        case JobExit(status=0):
            return Mark(x, "✓", "good", "exit status 0")
        case JobExit(status=status) | JobFailed(status=status):
            return Mark(x, "✕", "bad", "lost with its node" if status is None else f"exit status {status}")
        case Stall():
            return Mark(x, "∞", "bad", "hung")
    return Mark(x, "✕", "bad", end_event.kind)


def _add_fit(lane: Lane, item: _FitInTraining, scale: Scale, end: float, stall: Stall | None) -> None:
    """Add the fit of `item` to `lane`. Durations are wall-clock time, as on the axis."""
    fit = item.fit
    if item.restart_time is not None:
        label = f"{fit.start.t - item.restart_time:.1f}s to restart"
        lane.spans.append(scale.make_span("restart", item.restart_time, fit.start.t, label))
    for low, high, start_time, end_time in _iter_blocks(item):
        is_redone = high < item.prior_rounds
        label = _format_rounds(low, high) + (", redone" if is_redone else "")
        lane.spans.append(scale.make_span("redone" if is_redone else "round", start_time, end_time, label))
    idle_from, fit_end = fit.last_active_time, fit.end if fit.end and fit.end.t <= end else None
    lane.end_time = fit_end.t if fit_end else end
    if stall and not fit_end:
        label = f"stuck in round {fit.completed_rounds} for {end - idle_from:.0f}s"
        lane.spans.append(scale.make_span("stuck", idle_from, end, label))
    else:
        lane.spans.append(scale.make_span("idle", idle_from, lane.end_time, f"at round {fit.completed_rounds}"))
    if fit_end:
        is_ok = fit_end.how == "returned"
        detail = "returned" if is_ok else fit_end.error.partition("\n")[0][:300] or "died"
        lane.ends.append(Mark(scale(lane.end_time), "✓" if is_ok else "✕", "good" if is_ok else "bad", detail))
    rounds = _format_rounds(fit.start.round or 0, fit.completed_rounds - 1) if fit.round_times else "no round"
    lane.captions.append(Mark(scale(fit.start.t), f"{fit.node}, {rounds}", detail=item.training_number))
