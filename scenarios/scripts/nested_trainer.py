"""A Tune trial that starts an XGBoostTrainer. With `reserved`, the trial's placement group has the workers' CPUs."""

import os
import sys

import numpy as np
import pandas as pd
import ray
from ray import tune
from ray.train import RunConfig, ScalingConfig
from ray.train.xgboost import XGBoostTrainer

shared_directory = os.environ["WINDTHROW_SHARED"]


def run_trial(config):
    frame = pd.DataFrame(np.random.RandomState(0).normal(size=(800, 4))).add_prefix("x")
    frame["label"] = frame.sum(axis=1)
    result = XGBoostTrainer(
        datasets={"train": ray.data.from_pandas([frame[:400], frame[400:]])},
        label_column="label",
        params={},
        num_boost_round=5,
        scaling_config=ScalingConfig(num_workers=2),
        run_config=RunConfig(storage_path=shared_directory),
    ).fit()
    return {"rmse": result.metrics["train-rmse"]}


bundles = [{"CPU": 1}] * (3 if sys.argv[1] == "reserved" else 1)
tune.run(run_trial, resources_per_trial=tune.PlacementGroupFactory(bundles), storage_path=shared_directory)
