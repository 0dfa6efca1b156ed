"""Trains with Ray Train's LightGBMTrainer."""

from __future__ import annotations

from typing import Any

import lightgbm
import ray.train
from ray.train.lightgbm import LightGBMTrainer, get_network_params

from . import ray_train, with_lightgbm
from .task import Task

_MODEL_FILE = "model.txt"


def train_model(task: Task, warm_model: lightgbm.Booster | None) -> None:
    def save_checkpoint(env: Any) -> None:
        if task.is_checkpoint_due(env.iteration + 1):
            ray_train.report_checkpoint(env.model, _MODEL_FILE)

    model = ray_train.load_checkpoint(ray.train.get_checkpoint(), _MODEL_FILE, lightgbm.Booster) or warm_model
    remaining_rounds = task.warm_start + task.rounds - (model.current_iteration() if model else 0)
    if remaining_rounds > 0:
        model = lightgbm.train(
            {"tree_learner": "data", "pre_partition": True, **with_lightgbm.build_params(task), **get_network_params()},
            with_lightgbm.load_dataset(ray_train.get_rank_shards(task)),
            remaining_rounds,
            valid_sets=[with_lightgbm.load_dataset(task.holdout_paths[:1])] if task.stopping_rounds else None,
            init_model=model,
            callbacks=[save_checkpoint, *with_lightgbm.create_callbacks(task)],
        )
    ray_train.report_checkpoint(model, _MODEL_FILE)


def main() -> None:
    task = Task()
    ray.init()
    warm_model = with_lightgbm.train_warm_model(task)
    checkpoint = ray_train.run_trainer(LightGBMTrainer, lambda: train_model(task, warm_model), task)
    task.print_holdout_metric(ray_train.load_checkpoint(checkpoint, _MODEL_FILE, lightgbm.Booster).predict)


if __name__ == "__main__":
    main()
