"""XGBoost under Ray Train, with a checkpoint. With `full`, a resumed loop asks for all the rounds again."""

import os
import sys
import tempfile

import numpy as np
import ray.train
import xgboost
from ray.train.xgboost import XGBoostTrainer

ROUNDS, CHECKPOINT_ROUND = 20, 10


class CheckpointCallback(xgboost.callback.TrainingCallback):
    def after_iteration(self, model, epoch, evals_log):
        if model.num_boosted_rounds() == CHECKPOINT_ROUND:
            with tempfile.TemporaryDirectory() as directory:
                model.save_model(f"{directory}/model.json")
                ray.train.report({}, checkpoint=ray.train.Checkpoint.from_directory(directory))
            ray.train.get_all_reported_checkpoints()  # waits until the controller has it


def train_model(config):
    features = np.random.RandomState(ray.train.get_context().get_world_rank()).normal(size=(4000, 8))
    model, rounds = None, ROUNDS
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as directory:
            model = xgboost.Booster(model_file=f"{directory}/model.json")
        rounds -= model.num_boosted_rounds() if config["count"] == "left" else 0
    matrix = xgboost.DMatrix(features, features[:, 0] + np.sin(2 * features[:, 1]))
    xgboost.train({}, matrix, rounds, xgb_model=model, callbacks=[CheckpointCallback()])


XGBoostTrainer(
    train_model,
    train_loop_config={"count": sys.argv[1]},
    scaling_config=ray.train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 2}),
    run_config=ray.train.RunConfig(
        storage_path=os.environ["WINDTHROW_SHARED"], failure_config=ray.train.FailureConfig(max_failures=1)
    ),
).fit()
