"""Trains the churn model with Ray Train, and prints its loss on the test set."""

import argparse
from pathlib import Path

import pandas as pd
import ray
import xgboost
from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.xgboost import RayTrainReportCallback, XGBoostTrainer

from churn.features import matrix

ROUNDS = 9
PARAMS = {"objective": "binary:logistic", "max_depth": 3}


def train_loop():
    checkpoint = ray.train.get_checkpoint()
    model = RayTrainReportCallback.get_model(checkpoint) if checkpoint else None
    done = model.num_boosted_rounds() if model else 0
    shard = ray.train.get_dataset_shard("train").materialize().to_pandas()
    xgboost.train(
        PARAMS, matrix(shard), ROUNDS - done, xgb_model=model, callbacks=[RayTrainReportCallback(frequency=3)]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--storage", default="/mnt/shared/churn", help="a folder that every node can write to")
    options = parser.parse_args()

    ray.init()
    result = XGBoostTrainer(
        train_loop,
        datasets={"train": ray.data.read_csv(str(options.data.resolve() / "train.csv"))},
        scaling_config=ScalingConfig(num_workers=2, placement_strategy="STRICT_SPREAD"),
        run_config=RunConfig(storage_path=options.storage, failure_config=FailureConfig(max_failures=2)),
    ).fit()
    model = RayTrainReportCallback.get_model(result.checkpoint)
    print(model.eval(matrix(pd.read_csv(options.data / "test.csv")), "test"))


if __name__ == "__main__":
    main()
