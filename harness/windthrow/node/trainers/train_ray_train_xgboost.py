"""Trains with Ray Train's XGBoostTrainer."""

from __future__ import annotations

from typing import Any

import ray.train
import xgboost
from ray.train.xgboost import XGBoostTrainer

from . import ray_train, with_xgboost
from .task import Task

_MODEL_FILE = "model.json"


def train_model(task: Task, warm_model: xgboost.Booster | None) -> None:
    class CheckpointCallback(xgboost.callback.TrainingCallback):  # type: ignore[misc]
        def after_iteration(self, model: xgboost.Booster, epoch: int, evals_log: Any) -> bool:
            if task.is_checkpoint_due(model.num_boosted_rounds()):
                ray_train.report_checkpoint(model, _MODEL_FILE)
            return False

    checkpoint = ray_train.load_checkpoint(ray.train.get_checkpoint(), _MODEL_FILE, xgboost.Booster)
    initial_model = warm_model if checkpoint is None else checkpoint
    model = xgboost.train(
        with_xgboost.build_params(task),
        with_xgboost.load_matrix(ray_train.get_rank_shards(task)),
        task.warm_start + task.rounds - (0 if initial_model is None else initial_model.num_boosted_rounds()),
        evals=[(with_xgboost.load_matrix(task.holdout_paths[:1]), "hold_out")] if task.stopping_rounds else [],
        early_stopping_rounds=task.stopping_rounds,
        xgb_model=initial_model,
        callbacks=[*with_xgboost.create_watchdogs(task), CheckpointCallback()],
        verbose_eval=False,
    )
    ray_train.report_checkpoint(model, _MODEL_FILE)


def main() -> None:
    task = Task()
    ray.init()
    warm_model = with_xgboost.train_warm_model(task)
    checkpoint = ray_train.run_trainer(XGBoostTrainer, lambda: train_model(task, warm_model), task)
    with_xgboost.print_metric(task, ray_train.load_checkpoint(checkpoint, _MODEL_FILE, xgboost.Booster))


if __name__ == "__main__":
    main()
