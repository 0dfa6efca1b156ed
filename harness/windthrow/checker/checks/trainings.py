"""Checks that the job finished each training that it began, and as many distinct ones as its twins."""

import itertools
import math
from collections.abc import Iterator

from windthrow.checker.analysis.causes import flatten_error
from windthrow.checker.checks.diagnosis import diagnose_interruption
from windthrow.checker.codes import Code
from windthrow.checker.observation import Categorical, Exact, Numeric, Observation, TimingDependent
from windthrow.checker.run import Run
from windthrow.node.protocol.reports import Saved
from windthrow.record.attempts import Training
from windthrow.record.results import get_digests


def check_trainings_finished(run: Run) -> Iterator[Observation]:
    """Check that each interrupted training was resumed. A job may stop trainings, but not because of a fault."""
    history = run.history
    # If the last run of a retried job needed nothing from the earlier ones, ignore their unfinished trainings.
    last_run_count = sum(training.last_attempt.job_run == history.job_run_count for training in run.final_trainings)
    expected_count = len(run.twins[0].final_trainings) if run.twins else 0
    first_run = history.job_run_count if last_run_count >= max(expected_count, 1) else 1
    trainings = [training for training in history.trainings if training.last_attempt.job_run >= first_run]
    for training in (training for training in trainings if training.is_unfinished):
        cause = diagnose_interruption(run.record, training.last_attempt)
        actual, expected = training.last_attempt.completed_rounds, training.target_rounds
        observation = Observation(Code.TRAINING_UNFINISHED, actual=actual, expected=expected, related=cause)
        yield _mark_optional(run, observation.attribute_to(run, training))
    job_stops = [training for training in trainings if training.stopped_by_job]
    twin_stops = [[training for training in twin.history.trainings if training.stopped_by_job] for twin in run.twins]
    for training in (training for training in job_stops if run.twins and _is_abandoned_after_fault(run, training)):
        is_stopped_in_twins = any(
            len(stops) >= len(job_stops)
            or training.last_attempt.fit_start.params in (stop.last_attempt.fit_start.params for stop in stops)
            for stops in twin_stops
        )
        if not is_stopped_in_twins:
            # If a twin also stops trainings, their number may depend on timing.
            comparison = TimingDependent(actual=True, expected=[False]) if any(twin_stops) else None
            yield _observe_stop(training, comparison, is_after_fault=True).attribute_to(run, training)
    # A single-process warm-up does not replace the distributed trainings that came after it.
    start_time = min((training.attempts[0].start_time for training in job_stops if training.is_distributed), default=0)
    remainder = (training for training in history.trainings if not training.stopped_by_job)
    is_replaced = any(entry.is_distributed or entry.last_attempt.last_active_time > start_time for entry in remainder)
    if job_stops and not is_replaced:
        yield _observe_stop(job_stops[-1], None, is_after_fault=False)


def _is_abandoned_after_fault(run: Run, training: Training) -> bool:
    params, start_time = training.last_attempt.fit_start.params, training.last_attempt.start_time
    attempts = (result.last_attempt for result in run.final_trainings)
    is_retrained = any(attempt.fit_start.params == params and attempt.start_time > start_time for attempt in attempts)
    return any(attempt.overlaps_fault for attempt in training.attempts) and not is_retrained


def _observe_stop(training: Training, comparison: Exact | None, is_after_fault: bool) -> Observation:
    end = next((rank.end for rank in training.last_attempt.ended_fits), None)
    return Observation(
        Code.TRAINING_UNFINISHED,
        comparison,
        template="training_stopped",
        actual=training.last_attempt.completed_rounds,
        expected=training.target_rounds,
        is_after_fault=is_after_fault,
        is_distributed=training.is_distributed,
        is_running=end is None,
        exception=flatten_error(end.error) if end and end.on_purpose else None,
    )


def check_training_count(run: Run) -> Iterator[Observation]:
    """Check that the job skipped no training, such as a fold after an error."""
    actual, expected = len(run.final_trainings), [len(twin.final_trainings) for twin in run.twins]
    if not expected or actual >= min(expected):
        return
    # A trial that a tuner stopped has no model that identifies it.
    digests, twin_trainings = get_digests(run.history.trainings), run.twins[0].final_trainings
    if not all(training.last_attempt.completing_fit and training.digest in digests for training in twin_trainings):
        observation = Observation(
            Code.TRAINING_MISSING,
            Numeric(actual, expected, step=len(set(expected)) > 1),
            actual=actual,
            expected=expected[0],
            measure_progress=lambda control: len(control.final_trainings),
        )
        yield _mark_optional(run, observation)


def _mark_optional(run: Run, observation: Observation) -> Observation:
    """Return a `diverged` observation if the twin delivered everything before the first training that `run` lacks."""
    if not run.twins or run.spec.workload.quality:
        return observation
    twin, finished = run.twins[0], itertools.takewhile(lambda entry: not entry.is_unfinished, run.history.trainings)
    missing = twin.history.trainings[len(list(finished)) :]
    artifacts = twin.artifacts
    times = [artifacts.get_write_time(read) for reads in artifacts.deliverables.values() for read in reads]
    times += [artifacts.get_write_time(artifacts.files[model.path]) for model in artifacts.models]
    times += [save.t for save in twin.history.get_events(Saved) if save.by_job and save.fit not in twin.history.fits]
    has_model = any(model.is_delivered for model in artifacts.models)
    if not (missing and has_model and max(times, default=math.inf) < missing[0].attempts[0].start_time):
        return observation
    comparison, progress = observation.comparison, observation.measure_progress
    return Observation(Code.TRAINING_SKIPPED, comparison, related=observation, measure_progress=progress)


def check_distinct_models(run: Run) -> Iterator[Observation]:
    """Check that trainings whose models differ in each twin also differ here. A retry may lose its seed."""
    distinct_count = len(get_digests(run.final_trainings))
    # A retry may repeat a finished training, in addition to all that the twins do.
    min_twin_count = min((len(twin.final_trainings) for twin in run.twins), default=0)
    if _has_duplicate_models(run) and distinct_count < min_twin_count:
        is_search = len({training.last_attempt.fit_start.params for training in run.twins[0].final_trainings}) > 1
        comparison = (Categorical if is_search else Exact)(True, [_has_duplicate_models(twin) for twin in run.twins])
        yield Observation(Code.MODEL_DUPLICATED, comparison, actual=distinct_count, expected=len(run.final_trainings))


def _has_duplicate_models(run: Run) -> bool:
    digests = [training.digest for training in run.final_trainings if training.digest]
    return len(set(digests)) < len(digests)


def check_ambiguous_restart(run: Run) -> Iterator[Observation]:
    """Report an error followed by a new training. Without twins, a restart is indistinguishable from the next fold."""
    if run.spec.faults:
        return
    for training in run.history.trainings:
        for attempt, restart in itertools.pairwise(training.attempts):
            end = next((rank.end for rank in attempt.ended_fits if attempt.job_run == restart.job_run), None)
            if end and end.how == "raised" and restart.first_round == training.attempts[0].first_round:
                yield Observation(Code.AMBIGUOUS_RESTART, actual=flatten_error(end.error))
