"""A Tune search of two trials. With `careful`, a trial may restart, and one that still fails raises an error."""

import os
import sys

import numpy as np
import xgboost
from ray import tune


def train_model(config):
    features = np.random.RandomState(0).normal(size=(2000, 4))
    xgboost.train(config, xgboost.DMatrix(features, features[:, 0] * features[:, 1]), 10)


is_strict = sys.argv[1] == "careful"
results = tune.Tuner(
    train_model,
    param_space={"max_depth": tune.grid_search([2, 3])},
    tune_config=tune.TuneConfig(max_concurrent_trials=1),
    run_config=tune.RunConfig(
        storage_path=os.environ["WINDTHROW_SHARED"], failure_config=tune.FailureConfig(max_failures=3 * is_strict)
    ),
).fit()
if is_strict and results.errors:
    raise results.errors[0]
