"""A minimal lightgbm.dask fit, on persisted Dask arrays that were created from NumPy arrays."""

import dask.array
import lightgbm
import numpy as np
from distributed import Client

client = Client()
values = np.random.RandomState(0).normal(size=(4000, 4))
features = dask.array.from_array(values, chunks=(500, 4)).persist()
label = dask.array.from_array(values[:, 0] * values[:, 1], chunks=500).persist()
lightgbm.DaskLGBMRegressor(n_estimators=5).fit(features, label)
