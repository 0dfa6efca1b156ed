"""Chooses the finding of a run that passed every check."""

from windthrow.checker.analysis.quality import get_loss_key, get_training_loss
from windthrow.checker.codes import Code
from windthrow.checker.observation import Observation
from windthrow.checker.run import Run


def summarize_success(run: Run) -> Observation:
    history, similarity = run.history, _compare_with_baseline(run)
    restart_count, job_runs = history.restart_count, history.job_run_count
    restarts = Observation(Code.COMPLETED, template="restarts", count=restart_count, job_runs=job_runs)
    if run.spec.faults:
        return Observation(similarity.code, template="recovered", related=similarity, restarts=restarts)
    related = similarity if run.baseline else None
    if not run.final_trainings:
        return Observation(Code.NO_TRAINING_OBSERVED, related=related)
    last_attempt = run.final_trainings[-1].last_attempt
    return Observation(
        Code.COMPLETED,
        actual=last_attempt.completed_rounds,
        related=related,
        restarts=restarts,
        training_count=len(run.final_trainings),
        rank_count=last_attempt.fit_start.world if last_attempt.is_distributed else None,
        has_stopped_early=last_attempt.stopped_early,
        stopped_count=sum(training.stopped_by_job for training in history.trainings),
    )


def _compare_with_baseline(run: Run) -> Observation:
    baseline, metrics = run.baseline, run.metric_comparison
    if run.has_baseline_models:
        return Observation(Code.MODEL_IDENTICAL)
    has_final_model = baseline and any(training.last_attempt.completing_fit for training in baseline.final_trainings)
    if not (baseline and (run.has_provenance or (metrics and has_final_model))):
        return Observation(Code.MODEL_UNCHECKED, metrics=metrics)
    code = Code.MODEL_EQUIVALENT
    if metrics:
        return Observation(code, template="equivalent_metric", metrics=metrics)
    training = run.final_trainings[-1]
    control = next(iter(run.get_counterparts(training)), baseline.final_trainings[-1])
    if run.spec.faults and (get_loss_key(training) != get_loss_key(control) or run.has_random_rows):
        return Observation(code, template="equivalent_variation")
    loss, twin_loss = get_training_loss(training), get_training_loss(control)
    if not (loss and twin_loss):
        return Observation(Code.MODEL_EQUIVALENT)
    return Observation(code, template="equivalent_loss", actual=loss.value, expected=twin_loss.value, name=loss.name)
