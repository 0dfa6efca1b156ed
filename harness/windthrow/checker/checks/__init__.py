"""The checks: pure functions from a `Run` to `Observation`s, which `comparator` turns into a ranked list of results.

Of two results with the same verdict, the one whose check is listed first decides.
"""

from windthrow.checker.checks import (
    collective,
    deliverables,
    fault_effect,
    hazards,
    infrastructure,
    leftovers,
    model_files,
    model_usage,
    one_worker,
    outputs,
    parameters,
    predictions,
    quality,
    reference,
    resume,
    rounds,
    rows,
    start_model,
    termination,
    trainings,
)
from windthrow.checker.comparator import Check
from windthrow.checker.run import Run

_GENERAL_CHECKS: list[Check] = [
    infrastructure.check_harness,
    infrastructure.check_control_runs,
    infrastructure.check_cluster_size,
    termination.check_faults_injected,
    termination.check_job_end,
    hazards.check_saved_rounds,
    hazards.check_rank_metrics,
    hazards.check_checkpoint_frequency,
    hazards.check_restart_round,
    hazards.check_empty_workers,
    hazards.check_storage,
]
_SUCCESS_CHECKS: list[Check] = [
    trainings.check_trainings_finished,
    start_model.check_start_model,
    rounds.check_round_count,
    collective.check_collective_formed,
    collective.check_rank_models,
    trainings.check_training_count,
    trainings.check_distinct_models,
    rows.check_row_content,
    resume.check_redrawn_rows,
    parameters.check_parameters,
    resume.check_resumed_inputs,
    rounds.check_best_iteration,
    model_files.check_model_files,
    model_usage.check_model_saved,
    model_usage.check_predictions,
    model_usage.check_model_delivered,
    outputs.check_declared_outputs,
    deliverables.check_deliverables,
    leftovers.check_leftovers,
    termination.check_verify,
    predictions.check_column_order,
    predictions.check_local_predictions,
    predictions.check_prediction_inputs,
    quality.check_metric,
    resume.check_resumed_model,
    quality.check_training_loss,
    reference.check_rank_inputs,
    collective.check_rank_configs,
    reference.check_reported_metrics,
    reference.check_queries,
    reference.check_single_process_reference,
    rounds.check_early_stopping,
    one_worker.check_one_worker,
    rows.check_worker_and_row_counts,
    fault_effect.check_fault_effect,
    trainings.check_ambiguous_restart,
    quality.check_quality_measured,
    infrastructure.check_comparison_complete,
    infrastructure.check_nothing_skipped,
]
"""These check the job's results, so they apply only if it exited with status 0."""


def select_checks(run: Run) -> list[Check]:
    return _GENERAL_CHECKS + _SUCCESS_CHECKS if run.has_succeeded else _GENERAL_CHECKS
