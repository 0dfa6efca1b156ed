"""Asks lightgbm.dask for the leaf that each row reaches in each tree."""

import lightgbm
from distributed import Client
from shards import generate_rows, scatter_shards

features, label = scatter_shards(Client(), [generate_rows(0), generate_rows(1)])
model = lightgbm.DaskLGBMRegressor(n_estimators=5, num_leaves=4).fit(features, label)
print("leaves:", model.predict(features, pred_leaf=True).compute().shape)
