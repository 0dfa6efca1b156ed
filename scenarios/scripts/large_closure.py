"""Tune over XGBoost. The data is passed properly, but with `global` the custom metric refers to the global frame."""

import functools
import sys

import numpy as np
import pandas as pd
import xgboost
from ray import tune

rng = np.random.RandomState(0)
frame = pd.DataFrame(rng.normal(size=(130_000, 100))).add_prefix("x")  # over Ray's limit of 95 MiB
frame["label"] = frame.x0 + rng.normal(size=len(frame))
frame["weight"] = rng.uniform(size=len(frame))
ROW_COUNT = 5000


def compute_error(predictions, matrix, data):
    return "weighted_error", float(np.average((predictions - matrix.get_label()) ** 2, weights=data.weight[:ROW_COUNT]))


def compute_global_error(predictions, matrix):
    return compute_error(predictions, matrix, frame)


def fit_model(config, data, metric):
    matrix = xgboost.DMatrix(data.iloc[:ROW_COUNT, :10], data.label[:ROW_COUNT])
    scores = {}
    xgboost.train(config, matrix, 10, evals=[(matrix, "train")], custom_metric=metric, evals_result=scores)
    return {"error": scores["train"]["weighted_error"][-1]}


def fit_with_global(config, data):
    return fit_model(config, data, compute_global_error)


def fit_with_partial(config, data):
    return fit_model(config, data, functools.partial(compute_error, data=data))


trainable = fit_with_global if sys.argv[1] == "global" else fit_with_partial
tune.run(tune.with_parameters(trainable, data=frame), config={"max_depth": tune.grid_search([3, 5])})
