"""The stable codes of findings, and the signatures that distinguish two failures with one code.

Baselines, remedies and users' scripts key on these values, so a released code is never renamed or reused.
"""

from enum import StrEnum
from typing import Self

from pydantic import BaseModel

from windthrow.scenario.spec import Verdict

_ERROR, _INCONCLUSIVE, _HUNG, _FAILED, _WRONG, _DIVERGED, _DEGRADED, _RECOVERED, _PASSED = Verdict


class Code(StrEnum):
    """The type of a finding. A code determines the finding's verdict, which is None for a hazard."""

    verdict: Verdict | None
    description: str

    def __new__(cls, value: str, verdict: Verdict | None = None, description: str = "") -> Self:
        code = str.__new__(cls, value)
        code._value_, code.verdict, code.description = value, verdict, description
        return code

    CHECK_CRASHED = "check_crashed", _ERROR, "One of windthrow's checks raised an exception."
    HARNESS_ERROR = "harness_error", _ERROR, "The harness, the backend or a node's agent failed."
    RECORD_INCOMPLETE = "record_incomplete", _ERROR, "The run is still going, or its harness was killed."
    HOST_OUT_OF_MEMORY = "host_out_of_memory", _ERROR, "The host ran out of memory, and no fault caused that."
    HOST_DISK_FULL = "host_disk_full", _ERROR, "A disk was full, and no fault filled it."
    TWIN_MISSING = "twin_missing", _ERROR, "The twin's record is missing."
    TWIN_ERROR = "twin_error", _ERROR, "A twin ended in an `error`."

    OUTPUT_NEVER_WRITTEN = "output_never_written", _INCONCLUSIVE, "Even a twin does not write a declared output."
    TWIN_FAILED = "twin_failed", _INCONCLUSIVE, "A twin did not pass."
    TWIN_RESTARTED = "twin_restarted", _INCONCLUSIVE, "A twin needed a restart."
    TWIN_STALE = "twin_stale", _INCONCLUSIVE, "The run differs from a cached twin, and no fresh twin was run."
    TOO_FEW_TWINS = "too_few_twins", _INCONCLUSIVE, "Too few twins ran to rule out random variation."
    CLUSTER_TOO_SMALL = "cluster_too_small", _INCONCLUSIVE, "The job requests more resources than the cluster has."
    FAULT_MISSED = "fault_missed", _INCONCLUSIVE, "A fault was not injected."
    TOTAL_TIMEOUT = "total_timeout", _INCONCLUSIVE, "`limits.total` expired before the job ended or stalled."
    STOPPED_BEFORE_STALL = "stopped_before_stall", _INCONCLUSIVE, "The job was stopped before its stall timeout."
    VERIFY_HUNG = "verify_hung", _INCONCLUSIVE, "`verify` stopped making progress."
    VERIFY_TIMEOUT = "verify_timeout", _INCONCLUSIVE, "`limits.total` expired before `verify` ended."
    FAULT_INEFFECTIVE = "fault_ineffective", _INCONCLUSIVE, "A fault hit a node or time that the job did not use."
    AMBIGUOUS_RESTART = "ambiguous_restart", _INCONCLUSIVE, "A failed training was either restarted or skipped."
    QUALITY_UNMEASURED = "quality_unmeasured", _INCONCLUSIVE, "The model differs, and nothing measures its quality."
    COMPARISON_INCOMPLETE = "comparison_incomplete", _INCONCLUSIVE, "A limit or a read error prevented a comparison."
    CHECKS_SKIPPED = "checks_skipped", _INCONCLUSIVE, "A check could not get its inputs, and did not run."

    TRAINING_HUNG = "training_hung", _HUNG, "Ranks stopped making progress during a training."
    DRIVER_HUNG = "driver_hung", _HUNG, "The job stopped making progress while no rank was training."
    RESTART_LOOP = "restart_loop", _HUNG, "The job kept restarting without reaching a new round."

    EXCEPTION = "exception", _FAILED, "The job failed because of an exception."
    RANK_KILLED = "rank_killed", _FAILED, "The job failed after a fault killed a rank."
    RANK_DIED = "rank_died", _FAILED, "The job failed after a rank died of no known cause."
    RESTART_CRASHED = "restart_crashed", _FAILED, "A restarted worker crashed before it trained."
    OUT_OF_MEMORY = "out_of_memory", _FAILED, "A process was killed for exceeding its node's memory cap."
    NONZERO_EXIT = "nonzero_exit", _FAILED, "The job exited with a nonzero status, and printed no exception."
    JOB_KILLED = "job_killed", _FAILED, "A signal killed the job."
    JOB_NODE_LOST = "job_node_lost", _FAILED, "The job was lost with its node."

    TRAINING_UNFINISHED = "training_unfinished", _WRONG, "A training was interrupted, and never completed."
    WRONG_START_MODEL = "wrong_start_model", _WRONG, "A training resumed from the wrong model, or from none."
    ROUNDS_LOST = "rounds_lost", _WRONG, "A model has fewer rounds than expected."
    ROUNDS_ADDED = "rounds_added", _WRONG, "A model has more rounds than expected."
    NO_COLLECTIVE = "no_collective", _WRONG, "Each worker of a group trained a model of its own."
    RANK_MODELS_DIFFER = "rank_models_differ", _WRONG, "Two ranks of one collective ended with different models."
    TRAINING_MISSING = "training_missing", _WRONG, "The job finished fewer trainings than its twins."
    MODEL_DUPLICATED = "model_duplicated", _WRONG, "Trainings whose models differ in the twins produced the same model."
    ROWS_CHANGED = "rows_changed", _WRONG, "Some rounds were trained on repeated or unexpected rows."
    PARAMETERS_CHANGED = "parameters_changed", _WRONG, "Some rounds were trained with other parameters."
    RESUME_INPUTS_CHANGED = "resume_inputs_changed", _WRONG, "A resume had other columns, offsets, weights or queries."
    WORSE_THAN_CHECKPOINT = "worse_than_checkpoint", _WRONG, "Its checkpoint and first inputs give a better model."
    HOLDOUT_LEAKED = "holdout_leaked", _WRONG, "After a resume, it held out rows that its checkpoint was trained on."
    BEST_ITERATION_CHANGED = "best_iteration_changed", _WRONG, "Early stopping chose another round of the same trees."
    MODEL_FILE_MISSING = "model_file_missing", _WRONG, "A model file that the twins write is missing."
    MODEL_FILE_STALE = "model_file_stale", _WRONG, "A model file holds another round than the twins' does."
    MODEL_FILE_CORRUPT = "model_file_corrupt", _WRONG, "A model file cannot be loaded."
    MODEL_FILE_MISMATCH = "model_file_mismatch", _WRONG, "A model file holds the model of another training."
    MODEL_NOT_SAVED = "model_not_saved", _WRONG, "The twins serialise their final model, and the run does not."
    MODEL_NOT_DELIVERED = "model_not_delivered", _WRONG, "The job's save raised, or stayed on a worker's own disk."
    WRONG_PREDICTION_MODEL = "wrong_prediction_model", _WRONG, "The job did not predict with its final model."
    FILE_MISSING = "file_missing", _WRONG, "A file that the twins write after training is missing or empty."
    OUTPUT_UNREADABLE = "output_unreadable", _WRONG, "An output is missing, empty or unreadable."
    OUTPUT_ROWS_MISSING = "output_rows_missing", _WRONG, "An output has fewer rows than the twins'."
    OUTPUT_ROWS_ADDED = "output_rows_added", _WRONG, "An output has more rows than the twins'."
    OUTPUT_ROWS_CHANGED = "output_rows_changed", _WRONG, "An output has other row IDs than the twins'."
    OUTPUT_CELLS_CHANGED = "output_cells_changed", _WRONG, "An output's column has another number of filled cells."
    OUTPUT_VALUES_CHANGED = "output_values_changed", _WRONG, "An output's column has other values than the twins'."
    OUTPUT_BYTES_CHANGED = "output_bytes_changed", _WRONG, "An output that is not a table differs from the twins'."
    VERIFY_FAILED = "verify_failed", _WRONG, "The scenario's `verify` command failed."
    WORSE_THAN_SINGLE_PROCESS = "worse_than_single_process", _WRONG, "One process trains a better model on its rows."
    WORSE_THAN_ONE_WORKER = "worse_than_one_worker", _WRONG, "The whole job trains a better model on one worker."
    SHARDS_OVERLAP = "shards_overlap", _WRONG, "Ranks train on the same rows, and omit rows that one worker uses."
    OUTPUT_DEPENDS_ON_WORKERS = "output_depends_on_workers", _WRONG, "Distribution loses or misplaces predictions."
    METRIC_MISREPORTED = "metric_misreported", _WRONG, "A validation metric is not that of all validation rows."
    QUERIES_SPLIT = "queries_split", _WRONG, "Most queries of a ranking were split between ranks, or it had none."
    RANK_INPUTS_DIFFER = "rank_inputs_differ", _WRONG, "Ranks disagree on columns, categories or configuration."
    STOPPED_PREMATURELY = "stopped_prematurely", _WRONG, "Early stopping ended a training that was still improving."
    PREDICTIONS_DIFFER_FROM_LOCAL = "predictions_differ_from_local", _WRONG, "Distribution changes the predictions."
    COLUMNS_REORDERED = "columns_reordered", _WRONG, "A model has the columns of the job's frame in another order."
    METRIC_NOT_FINITE = "metric_not_finite", _WRONG, "The job's metric is NaN or infinite."
    NAN_PREDICTIONS = "nan_predictions", _WRONG, "The model predicts NaN."
    QUALITY_WORSE = "quality_worse", _WRONG, "The metric or training loss is worse than random variation explains."
    QUALITY_TOO_GOOD = "quality_too_good", _WRONG, "The metric or loss is better than random variation explains."

    PREDICTION_INPUTS_CHANGED = "prediction_inputs_changed", _DIVERGED, "It predicted on other rows than its twins."
    OBJECTIVE_CHANGED = "objective_changed", _DIVERGED, "A training resumed with another custom objective."
    ROWS_REDRAWN = "rows_redrawn", _DIVERGED, "A job with random inputs resumed on other ones than it began with."
    FEWER_ROWS_THAN_ONE_WORKER = "fewer_rows_than_one_worker", _DIVERGED, "The job trains on more rows on one worker."
    OUTPUT_VARIES_WITH_WORKERS = "output_varies_with_workers", _DIVERGED, "A deliverable differs on one worker."
    TRAINING_SKIPPED = "training_skipped", _DIVERGED, "A training that no deliverable depends on was not completed."
    OUTPUT_DIVERGED = "output_diverged", _DIVERGED, "A deliverable differs from the twins', perhaps by intent."

    FEWER_ROWS = "fewer_rows", _DEGRADED, "Some rounds were trained on only part of the rows."
    FEWER_WORKERS = "fewer_workers", _DEGRADED, "Some rounds were trained by fewer workers, on all the rows."

    MODEL_IDENTICAL = "model_identical", _RECOVERED, "After the faults, the model is identical to the twin's."
    MODEL_EQUIVALENT = "model_equivalent", _RECOVERED, "After the faults, the model differs but is as good."
    MODEL_UNCHECKED = "model_unchecked", _RECOVERED, "No training was observed; the metric or `verify` shows recovery."

    COMPLETED = "completed", _PASSED, "The job finished its training without faults."
    NO_TRAINING_OBSERVED = "no_training_observed", _PASSED, "The job succeeded, but no training was observed."

    SAVED_MODEL_TRUNCATED = "saved_model_truncated", None, "A saved model has fewer rounds than were trained."
    RANK_METRICS_DIFFER = "rank_metrics_differ", None, "The ranks report different values of a validation metric."
    COLUMN_ORDER_CHANGED = "column_order_changed", None, "A model's columns are in another order than its frame's."
    QUERY_IDS_SHARED = "query_ids_shared", None, "The ranks use the same query ids, possibly for the same queries."
    SOME_QUERIES_SPLIT = "some_queries_split", None, "A few queries of a ranking were split between ranks."
    CHECKPOINTS_STOPPED = "checkpoints_stopped", None, "A training stopped writing checkpoints before it ended."
    OLD_CHECKPOINT_USED = "old_checkpoint_used", None, "A restart began far behind the newest checkpoint."
    WORKER_WITHOUT_ROWS = "worker_without_rows", None, "A worker had no rows to train on."
    STORAGE_NOT_SHARED = "storage_not_shared", None, "The job uses a default storage path that nodes do not share."


INHERENT_CODES = frozenset(
    {
        Code.CHECKS_SKIPPED,
        Code.MODEL_NOT_DELIVERED,
        Code.WORSE_THAN_SINGLE_PROCESS,
        Code.WORSE_THAN_ONE_WORKER,
        Code.SHARDS_OVERLAP,
        Code.FEWER_ROWS_THAN_ONE_WORKER,
        Code.OUTPUT_DEPENDS_ON_WORKERS,
        Code.OUTPUT_VARIES_WITH_WORKERS,
        Code.METRIC_MISREPORTED,
        Code.QUERIES_SPLIT,
        Code.RANK_INPUTS_DIFFER,
        Code.STOPPED_PREMATURELY,
        Code.PREDICTIONS_DIFFER_FROM_LOCAL,
        Code.COLUMNS_REORDERED,
    }
)
"""The findings that need no fault and no twin. A twin that has only these still shows what a fault changed."""


class StuckFrame(BaseModel, frozen=True):
    """The state and stack frame of a hung rank."""

    state: str
    """`waiting`, `spinning` or `stopped`."""
    frame: str = ""
    """The innermost frame without its line number, as `update (lightgbm/basic.py)`."""

    def __str__(self) -> str:
        return f"{self.state} in {self.frame}" if self.frame else self.state


class Signature(BaseModel, frozen=True):
    """The fields that are equal in all runs with the same failure. `str()` gives the form that baselines store."""

    exception: str = ""
    """`Type: text` without addresses, IDs, paths and counts. For `rank_killed`, only the job's last exception type."""
    exit_status: int | None = None
    signal: str = ""
    """For example, `SIGABRT`."""
    frames: tuple[StuckFrame, ...] = ()

    @property
    def exception_type(self) -> str:
        return self.exception.partition(":")[0]

    def __str__(self) -> str:
        if self.exit_status is not None:
            return str(self.exit_status)
        return self.exception or self.signal or "; ".join(map(str, self.frames))
