"""Fits the same rows with the same settings, on two workers and in this process."""

import sys

import lightgbm
import numpy as np
from distributed import Client
from shards import generate_rows, save_result, scatter_shards

features, label = generate_rows(0, 2000)
if sys.argv[1] == "rounded":
    features = np.round(4 * features.clip(-2, 2)) / 4

params = {"n_estimators": 20, "num_leaves": 8}
shards = zip(np.split(features, 2), np.split(label, 2))
dask_model = lightgbm.DaskLGBMRegressor(**params).fit(*scatter_shards(Client(), shards)).booster_
local_model = lightgbm.LGBMRegressor(**params, n_jobs=1).fit(features, label).booster_
save_result("a prediction", dask_model.predict(features), "a fit in one process", local_model.predict(features))
