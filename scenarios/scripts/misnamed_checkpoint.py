"""Trains with Ray 2.9's XGBoostTrainer, and loads the first periodic checkpoint."""

import os
import sys

import numpy as np
import pandas as pd
import ray
import xgboost
from ray.train import CheckpointConfig, RunConfig, ScalingConfig
from ray.train.xgboost import XGBoostTrainer

frame = pd.DataFrame(np.random.RandomState(0).normal(size=(800, 4))).add_prefix("x")
frame["label"] = frame.sum(axis=1)
result = XGBoostTrainer(
    datasets={"train": ray.data.from_pandas([frame[:400], frame[400:]])},
    label_column="label",
    params={},
    num_boost_round=8,
    scaling_config=ScalingConfig(num_workers=2),
    run_config=RunConfig(
        storage_path=os.environ["WINDTHROW_SHARED"], checkpoint_config=CheckpointConfig(checkpoint_frequency=5)
    ),
).fit()
first_checkpoint = min(
    (checkpoint for checkpoint, _ in result.best_checkpoints), key=lambda checkpoint: checkpoint.path
)
if sys.argv[1] == "get_model":
    model = XGBoostTrainer.get_model(first_checkpoint)
else:
    model = xgboost.Booster(model_file=os.path.join(first_checkpoint.path, "model"))
print(f"loaded {model.num_boosted_rounds()} rounds")
