"""xgboost.dask with a validation set on both workers. With `one`, all the training rows are on the first."""

import json
import sys

import dask.array
import numpy as np
import xgboost.dask
from distributed import Client, wait

layout, options = sys.argv[1], json.loads(sys.argv[2])
client = Client()
workers = sorted(client.nthreads())


def scatter_chunk(part, worker):
    future = client.scatter(part, workers=[worker], hash=False)
    wait(future)
    return dask.array.from_delayed(future, part.shape, part.dtype)


def create_matrix(seed, addresses, **kwargs):
    """Return a matrix of two chunks, one on each of the workers at `addresses`."""
    features = np.random.RandomState(seed).normal(size=(2, 1500, 6))
    label = features[..., 0] + np.sin(2 * features[..., 1]) + features[..., 5]
    arrays = (dask.array.concatenate(list(map(scatter_chunk, parts, addresses))) for parts in (features, label))
    return xgboost.dask.DaskDMatrix(client, *arrays, **kwargs)


weights = options.pop("feature_weights", None)
matrix = create_matrix(0, workers[:1] * 2 if layout == "one" else workers, feature_weights=weights)
xgboost.dask.train(client, options, matrix, 12, evals=[(create_matrix(1, workers), "held")], verbose_eval=False)
