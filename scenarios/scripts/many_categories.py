"""lightgbm.dask on one feature of 80 categories, half of which raise the label."""

import lightgbm
import numpy as np
from distributed import Client
from shards import scatter_shards


def generate_shard(seed):
    shop = np.arange(8000) % 80
    return shop[:, None].astype(float), shop % 2 + np.random.RandomState(seed).normal(scale=0.1, size=len(shop))


lightgbm.DaskLGBMRegressor(n_estimators=5).fit(
    *scatter_shards(Client(), [generate_shard(0), generate_shard(1)]), categorical_feature=[0]
)
