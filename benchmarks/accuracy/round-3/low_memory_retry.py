"""Healthy: the job treats a dead worker as out of memory, and resumes with float32, a quantile matrix and 128 bins.

The rows, the round count and the regularization are unchanged, so the model is as accurate. The model card correctly
records the settings that completed the training.
"""

import numpy as np
from common import (
    FEATURES,
    OUTPUT_DIRECTORY,
    XGB_PARAMS,
    make_regression,
    run_with_retries,
    scatter_arrays,
    train_with_checkpoints,
    write_json,
)
from distributed import Client
from xgboost import dask as dxgb

settings = {"low_memory": False, "dtype": "float64", "max_bin": 256}


def reduce_memory_use():
    settings.update(low_memory=True, dtype="float32", max_bin=128)


def train_model():
    x, y = scatter_arrays(client, training[FEATURES].astype(settings["dtype"]), training["label"])
    if settings["low_memory"]:
        matrix = dxgb.DaskQuantileDMatrix(client, x, y, max_bin=settings["max_bin"])
    else:
        matrix = dxgb.DaskDMatrix(client, x, y)
    return train_with_checkpoints(client, {**XGB_PARAMS, "max_bin": settings["max_bin"]}, matrix, 30)


client = Client()
training, validation = make_regression(27, 3000), make_regression(28, 1000)
booster = run_with_retries(client, train_model, on_error=reduce_memory_use)
booster.save_model(OUTPUT_DIRECTORY / "model.json")
residual = validation["label"] - booster.inplace_predict(validation[FEATURES].to_numpy())
write_json("model_card.json", {"validation_rmse": float(np.sqrt(np.mean(residual**2))), "settings": settings})
