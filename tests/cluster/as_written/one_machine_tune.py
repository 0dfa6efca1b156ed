"""A single-machine job whose checkpoints go to Ray's default directory."""

import os

import numpy as np
import xgboost
from ray import tune
from ray.tune.integration.xgboost import TuneReportCheckpointCallback


def train_model(config):
    features = np.random.RandomState(0).normal(size=(400, 4))
    matrix = xgboost.DMatrix(features, features[:, 0])
    xgboost.train(config, matrix, 3, evals=[(matrix, "train")], callbacks=[TuneReportCheckpointCallback(frequency=1)])


results = tune.Tuner(train_model, param_space={"max_depth": tune.grid_search([2])}).fit()
assert not results.errors
assert os.listdir(results[0].checkpoint.path)
