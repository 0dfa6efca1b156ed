"""Broken: `train_model` pops `shortage_cost` from the shared configuration, so a retry gets the default of 1.

The resumed rounds minimize a symmetric loss and undo the safety margin. The delivered model orders too little on about
half of the days instead of a fifth. An uninterrupted run calls `train_model` once, with a cost of 9.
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
)
from distributed import Client
from xgboost import dask as dxgb


def make_objective(shortage_cost):
    def compute_gradients(prediction, matrix):
        residual = prediction - matrix.get_label()
        weight = np.where(residual < 0, shortage_cost, 1.0)
        return weight * residual, weight

    return compute_gradients


def train_model(config):
    objective = make_objective(config.pop("shortage_cost", 1.0))
    matrix = dxgb.DaskDMatrix(client, *scatter_arrays(client, demand[FEATURES], demand["label"]))
    return train_with_checkpoints(client, config, matrix, 30, obj=objective)


client = Client()
demand = make_regression(16, 3000, noise_scale=3.0)
config = {**XGB_PARAMS, "base_score": 20.0, "shortage_cost": 9.0}
booster = run_with_retries(client, lambda: train_model(config))
booster.save_model(OUTPUT_DIRECTORY / "model.json")
