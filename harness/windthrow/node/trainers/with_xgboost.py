"""Parameters, matrices and callbacks for all XGBoost trainers."""

from __future__ import annotations

from typing import Any

import xgboost

from . import checkpoints
from .remedies.xgboost_watchdog import XGBoostWatchdog
from .task import Task, load_shards

_OBJECTIVES = {
    "regression": "reg:squarederror",
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "ranking": "rank:ndcg",
}


def build_params(task: Task) -> dict[str, Any]:
    return {"objective": _OBJECTIVES[task.kind], "tree_method": "hist", **task.read_class_params(), **task.params}


def load_matrix(paths: list[str]) -> xgboost.DMatrix:
    features, label, group = load_shards(paths)
    return xgboost.DMatrix(features, label, **({} if group is None else {"qid": group}))


def train_warm_model(task: Task, keep_names: bool = True) -> xgboost.Booster | None:
    """Train the warm-start model, if any. Without `keep_names` it has no feature names, so it can resume on arrays."""
    if not task.warm_start:
        return None
    model = xgboost.train(build_params(task), load_matrix(task.shard_paths), task.warm_start)
    if not keep_names:
        model.feature_names = model.feature_types = None
    return model


def load_start_state(task: Task, warm_model: xgboost.Booster | None) -> tuple[xgboost.Booster | None, int]:
    """Return the model to resume from on Dask or Spark, and the number of remaining rounds."""
    checkpoint = checkpoints.load_latest(task, xgboost.Booster)
    if checkpoint is None:
        return warm_model, task.rounds
    return checkpoint, task.warm_start + task.rounds - checkpoint.num_boosted_rounds()


def create_watchdogs(task: Task) -> list[Any]:
    return [XGBoostWatchdog(task.watchdog_timeout)] if task.watchdog_timeout else []


def build_callback_kwargs(task: Task) -> dict[str, Any]:
    """Return the `callbacks` argument for Dask or Spark, if `task` has a watchdog or checkpoints. Rank 0 saves."""

    class CheckpointCallback(xgboost.callback.TrainingCallback):  # type: ignore[misc]
        def after_iteration(self, model: xgboost.Booster, epoch: int, evals_log: Any) -> bool:
            collective = getattr(xgboost, "collective", None) or xgboost.rabit  # its name before 1.7
            if collective.get_rank() == 0 and task.is_checkpoint_due(model.num_boosted_rounds()):
                checkpoints.save_checkpoint(task, model, model.num_boosted_rounds(), ".json")
            return False

    callbacks = [*create_watchdogs(task), *([CheckpointCallback()] if task.checkpoint_interval else [])]
    return {"callbacks": callbacks} if callbacks else {}


def print_metric(task: Task, model: xgboost.Booster) -> None:
    task.print_holdout_metric(lambda features: model.predict(xgboost.DMatrix(features)))
