"""Overwrites one checkpoint, resumes from it, predicts, and pickles its model. `alone` uses a single-worker loop."""

import os
import pickle
import sys
from pathlib import Path

import dask.array
import xgboost.dask
from distributed import Client

SHARED_DIRECTORY, ROUNDS = Path(os.environ["WINDTHROW_SHARED"]), 12
CHECKPOINT_PATH = SHARED_DIRECTORY / "checkpoint.json"


class CheckpointCallback(xgboost.callback.TrainingCallback):
    def after_iteration(self, model, epoch, evals_log):
        if model.num_boosted_rounds() % 4 == 0 and xgboost.collective.get_rank() == 0:
            model.save_model(CHECKPOINT_PATH)


def train_in_loop(features):
    matrix = xgboost.DMatrix(features, features[:, 0] * features[:, 1])
    model = xgboost.Booster({"max_depth": 3}, [matrix])
    for round_index in range(ROUNDS):
        model.update(matrix, round_index)
    return model


client = Client()
features = dask.array.random.RandomState(0).normal(size=(2000, 4), chunks=(250, 4))
if "alone" in sys.argv:
    model = client.submit(train_in_loop, features.compute()).result()
else:
    initial_model = xgboost.Booster(model_file=CHECKPOINT_PATH) if CHECKPOINT_PATH.exists() else None
    matrix = xgboost.dask.DaskDMatrix(client, features, features[:, 0] * features[:, 1])
    remaining_rounds = ROUNDS - (initial_model.num_boosted_rounds() if initial_model else 0)
    options = {"xgb_model": initial_model, "callbacks": [CheckpointCallback()]}
    model = xgboost.dask.train(client, {"max_depth": 3}, matrix, remaining_rounds, **options)["booster"]
print(model.inplace_predict(features[:3].compute()))
with (SHARED_DIRECTORY / "model.pkl").open("wb") as file:
    pickle.dump(model, file)
