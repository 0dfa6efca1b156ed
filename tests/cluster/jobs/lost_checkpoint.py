"""Survives a killed rank, then resumes from a missing file, which is loaded in the `driver` or in the `workers`."""

import sys

import dask.array as da
import xgboost
from distributed import Client
from xgboost import dask as dxgb


def fit_model(checkpoint):
    client.wait_for_workers(2)
    x = da.random.default_rng(0).normal(size=(1000, 4), chunks=(250, 4))
    if checkpoint and sys.argv[1] == "driver":
        checkpoint = xgboost.Booster(model_file=checkpoint)
    dxgb.train(client, {"max_depth": 3}, dxgb.DaskDMatrix(client, x, x[:, 0]), 20, xgb_model=checkpoint)


client = Client()
try:
    fit_model(None)
except Exception:
    client.restart()
    fit_model("checkpoints/model.json")
