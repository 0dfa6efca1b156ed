"""XGBoost under Ray Train, with Ray's checkpoints. Each argument adds a defect. `resumable.py` has the remedies."""

import os
import sys

import numpy as np
import ray.train
import xgboost
from ray.train.xgboost import RayTrainReportCallback, XGBoostTrainer

ROUNDS, DEFECTS = 9, sys.argv[1:]


def load_latest_model():
    checkpoint = ray.train.get_checkpoint()
    return RayTrainReportCallback.get_model(checkpoint) if checkpoint else None


def train_model():
    features = np.random.RandomState(ray.train.get_context().get_world_rank()).normal(size=(4000, 8))
    matrix, initial_model = xgboost.DMatrix(features, features[:, 0] * features[:, 1]), load_latest_model()
    remaining_rounds = ROUNDS - (initial_model.num_boosted_rounds() if initial_model else 0)
    xgboost.train(
        {}, matrix, remaining_rounds, xgb_model=initial_model, callbacks=[RayTrainReportCallback(frequency=3)]
    )


XGBoostTrainer(
    train_model,
    scaling_config=ray.train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 2}),
    run_config=ray.train.RunConfig(
        name=None if "has_no_name" in DEFECTS else "job",
        storage_path=None if "keeps_the_default_storage" in DEFECTS else os.environ["WINDTHROW_SHARED"],
        failure_config=ray.train.FailureConfig(max_failures=1),
    ),
).fit()
