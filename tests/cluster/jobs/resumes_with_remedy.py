"""One Ray Train worker with the resume remedy, through the oldest trainer that takes a training loop."""

import os

import numpy as np
import ray.train
import xgboost
from ray.train.data_parallel_trainer import DataParallelTrainer
from remedies.ray_train_checkpoints import RayTrainCheckpoints
from remedies.xgboost_resume import train_xgboost_with_checkpoints


def train_model():
    features = np.random.RandomState(0).normal(size=(500, 4))
    matrix = xgboost.DMatrix(features, features[:, 0] * features[:, 1])
    train_xgboost_with_checkpoints(xgboost.train, RayTrainCheckpoints(interval=5), {}, matrix, 20)


DataParallelTrainer(
    train_model,
    scaling_config=ray.train.ScalingConfig(num_workers=1),
    run_config=ray.train.RunConfig(
        storage_path=os.environ["WINDTHROW_SHARED"], failure_config=ray.train.FailureConfig(max_failures=1)
    ),
).fit()
