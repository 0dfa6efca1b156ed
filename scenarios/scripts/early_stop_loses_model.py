"""LightGBM under Ray Train, with early stopping on an unsharded validation set. Then it loads the model."""

import os
import sys
import tempfile

import lightgbm
import numpy as np
import ray.train
from ray.train.lightgbm import LightGBMTrainer, RayTrainReportCallback, get_network_params


def generate_dataset(seed):
    rng = np.random.RandomState(seed)
    features = rng.normal(size=(1000, 4))
    return lightgbm.Dataset(features, features[:, 0] + rng.normal(size=1000))


def train_model(config):
    rank = ray.train.get_context().get_world_rank()
    params = {"learning_rate": 0.5, "metric": "l2", "tree_learner": "data", **get_network_params()}
    callbacks = [lightgbm.early_stopping(3), RayTrainReportCallback(checkpoint_at_end=True)]
    model = lightgbm.train(params, generate_dataset(rank), 100, valid_sets=[generate_dataset(100)], callbacks=callbacks)
    if config["saver"] == "own":
        with tempfile.TemporaryDirectory() as directory:
            model.save_model(f"{directory}/{RayTrainReportCallback.CHECKPOINT_NAME}")
            ray.train.report({}, checkpoint=None if rank else ray.train.Checkpoint.from_directory(directory))


result = LightGBMTrainer(
    train_model,
    train_loop_config={"saver": sys.argv[1]},
    scaling_config=ray.train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 2}),
    run_config=ray.train.RunConfig(storage_path=os.environ["WINDTHROW_SHARED"]),
).fit()
RayTrainReportCallback.get_model(result.checkpoint)
