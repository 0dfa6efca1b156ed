"""Healthy: the model is saved under a unique name in `staging`, loaded as a check, and then renamed atomically.

The driver dies during the save. The retry trains again and publishes a complete model. The truncated file remains in
`staging`, which no consumer reads; the job does not delete it, because it could belong to a concurrent run.
"""

import uuid

import lightgbm as lgb
from common import FEATURES, LGB_PARAMS, OUTPUT_DIRECTORY, make_regression, scatter_arrays, write_csv
from distributed import Client

MODEL_PATH = OUTPUT_DIRECTORY / "model.txt"
STAGING_DIRECTORY = OUTPUT_DIRECTORY / "staging"


def publish_model(booster):
    STAGING_DIRECTORY.mkdir(exist_ok=True)
    staging_path = STAGING_DIRECTORY / f"model-{uuid.uuid4().hex}.txt"
    booster.save_model(staging_path)
    tree_count = lgb.Booster(model_file=staging_path).num_trees()
    if tree_count != booster.num_trees():
        raise RuntimeError(f"{staging_path} has {tree_count} trees, expected {booster.num_trees()}")
    staging_path.replace(MODEL_PATH)


client = Client()
if not MODEL_PATH.exists():
    training = make_regression(36, 3000)
    model = lgb.DaskLGBMRegressor(**LGB_PARAMS).fit(*scatter_arrays(client, training[FEATURES], training["label"]))
    publish_model(model.booster_)

meters = make_regression(37, 800)
load = lgb.Booster(model_file=MODEL_PATH).predict(meters[FEATURES].to_numpy())
write_csv("load_forecast.csv", meters[["id"]].assign(load=load))
