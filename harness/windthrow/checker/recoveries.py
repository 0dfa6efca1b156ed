"""Measures the cost of each restart."""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterator

from windthrow.checker.judgement import Recovery
from windthrow.node.protocol.events import JobFailed
from windthrow.record.attempts import Attempt, Training
from windthrow.record.history import History


def measure_recoveries(history: History, final_trainings: Container[Training] = ()) -> Iterator[Recovery]:
    """Yield each restart's cost, including trainings that a job retry repeated, unless `final_trainings` has them."""
    repeats: dict[int, list[Training]] = defaultdict(list)
    for training in history.trainings:
        if training.repeated_training and training.repeated_training not in final_trainings:
            repeats[training.attempts[0].job_run].append(training)
    for training in history.trainings:
        # Iterate in reverse: if a restart fails before its first round, a later one resumes the training.
        costs, resume_time, resume_round = [], None, None
        for restart, attempt in itertools.pairwise(reversed(training.attempts)):
            times = (fit.round_times[0] for fit in restart.fits if fit.round_times)
            resume_time = min(times, default=resume_time)
            resume_round = resume_round if restart.first_round is None else restart.first_round
            crash_time, end_times = _get_failure_time(attempt, history), [rank.end.t for rank in attempt.ended_fits]
            is_detected = len(end_times) == attempt.fit_start.world and end_times[-1] <= restart.start_time
            cost = Recovery(
                notice=_measure_seconds(crash_time, end_times[-1], history) if is_detected else None,
                resume=None if resume_time is None else _measure_seconds(crash_time, resume_time, history),
                rounds_redone=0 if resume_round is None else max(attempt.completed_rounds - resume_round, 0),
            )
            if restart.job_run != attempt.job_run:
                cost.rounds_redone += _count_rounds(repeats.pop(restart.job_run, []))
            costs.append(cost)
        yield from reversed(costs)
    for job_run, trainings in repeats.items():
        failure_time = history.get_events(JobFailed)[job_run - 2].t
        times = (fit.round_times[0] for attempt in trainings[0].attempts for fit in attempt.fits if fit.round_times)
        resume_time = min(times, default=None)
        resume = None if resume_time is None else _measure_seconds(failure_time, resume_time, history)
        yield Recovery(notice=None, resume=resume, rounds_redone=_count_rounds(trainings))


def _measure_seconds(start_time: float, end_time: float, history: History) -> float:
    return round(end_time - start_time + history.get_skipped_seconds(start_time, end_time), 2)


def _count_rounds(trainings: list[Training]) -> int:
    return sum(repeat.last_attempt.completed_rounds - (repeat.attempts[0].first_round or 0) for repeat in trainings)


def _get_failure_time(attempt: Attempt, history: History) -> float:
    """Return when a fault fired, if that was after the penultimate round, and otherwise when the first rank exited."""
    exit_time = attempt.last_active_time if attempt.is_running else attempt.ended_fits[0].end.t
    round_times = attempt.representative_fit.round_times
    fault_time = history.get_last_fault_time(exit_time)
    earliest_time = round_times[-2] if len(round_times) > 1 else attempt.start_time
    return fault_time if fault_time and fault_time >= earliest_time else exit_time


def describe_recovery(recovery: Recovery) -> str:
    notice_parts = [] if recovery.notice is None else [f"noticed after {recovery.notice:.1f}s"]
    resume_text = "never resumed" if recovery.resume is None else f"resumed after {recovery.resume:.1f}s"
    return ", ".join([*notice_parts, resume_text, f"{recovery.rounds_redone} round(s) redone"])
