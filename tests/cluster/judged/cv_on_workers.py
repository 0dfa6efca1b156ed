"""Healthy: one worker runs `xgboost.cv` on unseeded folds to pick the rounds, and then trains alone."""

import random

import xgboost as xgb
from common import OUTPUT_DIRECTORY, generate_shard
from on_dask import client
from with_xgboost import PARAMS

params = {**PARAMS, "eta": 0.5}


def train_tuned_model():
    matrix = xgb.DMatrix(*generate_shard(0, 1000), nthread=1)
    rounds = len(xgb.cv(params, matrix, 20, nfold=2, early_stopping_rounds=4, seed=random.randrange(10**6)))
    return xgb.train(params, matrix, rounds)


client.submit(train_tuned_model).result().save_model(OUTPUT_DIRECTORY / "model.json")
