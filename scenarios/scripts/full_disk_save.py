"""xgboost.dask, and a save with `save_model` or with the audit's remedy. The model takes between 4 and 8 KiB."""

import os
import sys
from pathlib import Path

import dask.array
import xgboost.dask
from distributed import Client
from remedies.xgboost_save import save_xgboost_model

MODEL_PATH = Path(os.environ["WINDTHROW_SHARED"], "model.ubj")

client = Client()
features = dask.array.random.RandomState(0).normal(size=(4000, 4), chunks=(500, 4))
matrix = xgboost.dask.DaskDMatrix(client, features, features[:, 0] * features[:, 1])
model = xgboost.dask.train(client, {"max_depth": 2}, matrix, 6)["booster"]

if sys.argv[1] == "save_raw":
    save_xgboost_model(model, MODEL_PATH)
else:
    model.save_model(MODEL_PATH)
