"""Checks that a resumed training continued its own checkpoint with its own inputs, from the results of `node.replay`.

No twin can excuse these findings: whatever varies between runs must still be constant within one model.
"""

from collections.abc import Iterator

from windthrow.checker.analysis.quality import describe_losses
from windthrow.checker.analysis.rows import get_row_set
from windthrow.checker.codes import Code
from windthrow.checker.observation import Observation
from windthrow.checker.run import Run
from windthrow.node.protocol.replay import HoldoutCompared, InputsDiffer, ResumeCompared
from windthrow.record.attempts import Training

_MIN_LEAKED_FRACTION, _MIN_LEAKED_ROWS = 0.1, 5


def check_resumed_inputs(run: Run) -> Iterator[Observation]:
    for result in run.history.get_events(InputsDiffer):
        if result.between == "attempts":
            start = run.history.fits[result.subject].start
            yield Observation(
                # An objective may have a schedule of its own, which the replay would restart.
                Code.OBJECTIVE_CHANGED if result.aspect == "objective" else Code.RESUME_INPUTS_CHANGED,
                actual=result.column or None,
                location=start.line,
                aspect=result.aspect,
                start_round=start.round,
            ).attribute_to(run, run.history.fits[result.subject])


def check_resumed_model(run: Run) -> Iterator[Observation]:
    for result in run.history.get_events(ResumeCompared):
        if result.losses.is_worse:
            start, (actual, expected) = run.history.fits[result.subject].start, describe_losses(result.losses)
            yield Observation(
                Code.WORSE_THAN_CHECKPOINT,
                actual=actual,
                expected=expected,
                location=start.line,
                name=result.losses.metric,
                start_round=start.round,
            ).attribute_to(run, run.history.fits[result.subject])


def check_redrawn_rows(run: Run) -> Iterator[Observation]:
    """A job that samples its rows at random may draw others when it resumes, unless that changes what it holds out."""
    if run.record.capabilities.has_replay and run.has_random_rows:
        for training in run.changed_trainings:
            yield from (observation.attribute_to(run, training) for observation in _check_training_rows(run, training))


def _check_training_rows(run: Run, training: Training) -> Iterator[Observation]:
    row_sets = [get_row_set(attempt) for attempt, _ in training.count_retained_rounds()]
    if len(row_sets) < 2 or not (first := row_sets[0]) or not (last := row_sets[-1]) or last.matches(first):
        return
    if not last.compare(first).unexpected:
        return
    start = training.last_attempt.fit_start
    holdouts = [result for result in run.history.get_events(HoldoutCompared) if result.subject == start.fit]
    for result in holdouts:
        if result.leaked_count >= max(_MIN_LEAKED_FRACTION * result.row_count, _MIN_LEAKED_ROWS):
            fraction = result.leaked_count / result.row_count
            yield Observation(
                Code.HOLDOUT_LEAKED, actual=fraction, expected=0, location=start.line, start_round=start.round
            )
            return
    is_reencoded = last.is_reencoding_of(first) or last.features == first.features
    if is_reencoded or not holdouts:
        yield Observation(Code.ROWS_REDRAWN, location=start.line, start_round=start.round, is_reencoded=is_reencoded)
