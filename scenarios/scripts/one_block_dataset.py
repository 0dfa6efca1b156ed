"""Ray 2.9's XGBoostTrainer with two workers, on a Dataset of one block."""

import os

import numpy as np
import pandas as pd
import ray
from ray.train import RunConfig, ScalingConfig
from ray.train.xgboost import XGBoostTrainer

features = pd.DataFrame(np.random.RandomState(0).normal(size=(800, 4))).add_prefix("x")
XGBoostTrainer(
    datasets={"train": ray.data.from_pandas(features.assign(label=features.sum(axis=1)))},
    label_column="label",
    params={},
    num_boost_round=5,
    scaling_config=ScalingConfig(num_workers=2),
    run_config=RunConfig(storage_path=os.environ["WINDTHROW_SHARED"]),
).fit()
