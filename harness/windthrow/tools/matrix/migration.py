"""Upgrades format 1 of baselines, results files, kit manifests and audits. No other module knows that format.

Format 1 identified a failure by a sentence, its `cause`, and a hazard by its text. The sentences here are those that
were stored, so they must not follow a rewording of the messages. Malformed input passes through, to fail validation.
"""

import re
from typing import Any

from windthrow.checker import Code

_CODE_OF_CAUSE = {
    "no rank is training": Code.DRIVER_HUNG,
    "endless restarts": Code.RESTART_LOOP,
    "a rank was killed": Code.RANK_KILLED,
    "a rank died": Code.RANK_DIED,
    "a restart crashed": Code.RESTART_CRASHED,
    "out of memory": Code.OUT_OF_MEMORY,
    "the job was lost with its node": Code.JOB_NODE_LOST,
    "a training was never completed": Code.TRAINING_UNFINISHED,
    "it resumed from the wrong model": Code.WRONG_START_MODEL,
    "rounds were lost": Code.ROUNDS_LOST,
    "rounds were added": Code.ROUNDS_ADDED,
    "workers trained alone": Code.NO_COLLECTIVE,
    "ranks hold different trees": Code.RANK_MODELS_DIFFER,
    "a training is missing": Code.TRAINING_MISSING,
    "a model is repeated": Code.MODEL_DUPLICATED,
    "it trained on other rows": Code.ROWS_CHANGED,
    "it trained with other parameters": Code.PARAMETERS_CHANGED,
    "the best iteration changed": Code.BEST_ITERATION_CHANGED,
    "a model file is missing": Code.MODEL_FILE_MISSING,
    "a model file is stale": Code.MODEL_FILE_STALE,
    "a model file is damaged": Code.MODEL_FILE_CORRUPT,
    "a model file holds the wrong model": Code.MODEL_FILE_MISMATCH,
    "the model was not saved": Code.MODEL_NOT_SAVED,
    "it predicted with the wrong model": Code.WRONG_PREDICTION_MODEL,
    "a file is missing": Code.FILE_MISSING,
    "an output is missing or unreadable": Code.OUTPUT_UNREADABLE,
    "rows are missing from an output": Code.OUTPUT_ROWS_MISSING,
    "an output has extra rows": Code.OUTPUT_ROWS_ADDED,
    "an output has other rows": Code.OUTPUT_ROWS_CHANGED,
    "an output's column has other cells": Code.OUTPUT_CELLS_CHANGED,
    "an output's values differ": Code.OUTPUT_VALUES_CHANGED,
    "an output's bytes differ": Code.OUTPUT_BYTES_CHANGED,
    "verify failed": Code.VERIFY_FAILED,
    "the metric is not a number": Code.METRIC_NOT_FINITE,
    "the model predicts NaN": Code.NAN_PREDICTIONS,
    "quality fell": Code.QUALITY_WORSE,
    "quality is too good": Code.QUALITY_TOO_GOOD,
    "fewer rows": Code.FEWER_ROWS,
    "fewer workers": Code.FEWER_WORKERS,
}
_CODE_OF_PREFIX = {
    "a rank was killed, then ": Code.RANK_KILLED,
    "the job exited with status ": Code.NONZERO_EXIT,
    "the job was killed by ": Code.JOB_KILLED,
}
"""The rest of the cause is the signature."""
_CODE_OF_VERDICT = {"failed": Code.EXCEPTION, "hung": Code.TRAINING_HUNG}
"""For any other cause, which is the signature."""
_CODE_OF_HAZARD = {
    "the saved model has fewer rounds": Code.SAVED_MODEL_TRUNCATED,
    "the ranks disagree": Code.RANK_METRICS_DIFFER,
    "checkpoints stop": Code.CHECKPOINTS_STOPPED,
    "a restart began": Code.OLD_CHECKPOINT_USED,
    "a worker has no rows": Code.WORKER_WITHOUT_ROWS,
    "its storage is not shared": Code.STORAGE_NOT_SHARED,
}
_SYMPTOM_AFFIXES = re.compile(
    r"^(it claimed success, but |(`verify`|the job) exited with status -?\d+(:|; its last words:) )"
    r"|; that was run \d+ of the job$"
)


def upgrade_document(document: Any, header: Any = None) -> Any:
    """Return the parsed `document` in the current format. `header` holds its `format`, if it does not itself."""
    match header or document:
        case {"format": 1}:
            return _upgrade_value(document)
    return document


def _upgrade_value(value: Any) -> Any:
    match value:
        case {"verdict": str(verdict), "cause": str(cause), **fields}:
            return _upgrade_value(fields) | {"verdict": verdict} | _parse_cause(verdict, cause)
        case {"state": state, "reason": str(reason)}:
            return value | {"state": _upgrade_value(state), "symptom": _SYMPTOM_AFFIXES.sub("", reason)}
        case {"text": str(text), "remedies": _}:
            codes = (code for prefix, code in _CODE_OF_HAZARD.items() if text.startswith(prefix))
            return value | {"code": next(codes, None)}
        case dict():
            return {key: _upgrade_value(item) for key, item in value.items()}
        case list():
            return [*map(_upgrade_value, value)]
    return value


def _parse_cause(verdict: str, cause: str) -> dict[str, Code | str | None]:
    if not cause or cause in _CODE_OF_CAUSE:
        return {"code": _CODE_OF_CAUSE.get(cause)}
    for prefix, code in _CODE_OF_PREFIX.items():
        if cause.startswith(prefix):
            return {"code": code, "signature": cause.removeprefix(prefix)}
    return {"code": _CODE_OF_VERDICT.get(verdict), "signature": cause}
