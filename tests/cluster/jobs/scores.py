"""Trains on Dask, and writes scores. A retry assigns them to the wrong ids in one file."""

import os

import dask.array
import numpy as np
import pandas as pd
import xgboost
import xgboost.dask
from distributed import Client

shared_directory = os.environ["WINDTHROW_SHARED"]
marker_path = os.path.join(shared_directory, "began")
is_retry = os.path.exists(marker_path)
open(marker_path, "w").close()
x = np.random.RandomState(0).normal(size=(2000, 6))


def train_model(client):
    client.wait_for_workers(2)
    workers = sorted(client.nthreads())

    def scatter_array(values):
        futures = [
            client.scatter(half, workers=[worker], hash=False)
            for half, worker in zip(np.split(values, 2), workers, strict=True)
        ]
        return dask.array.concatenate(
            [dask.array.from_delayed(future, values[:1000].shape, float) for future in futures]
        )

    matrix = xgboost.dask.DaskDMatrix(client, scatter_array(x), scatter_array(x[:, 0] + x[:, 1]))
    return xgboost.dask.train(client, {"nthread": 1}, matrix, 20)["booster"]


with Client() as client:
    table = pd.DataFrame({"id": range(len(x)), "score": train_model(client).predict(xgboost.DMatrix(x))})
table.to_parquet(os.path.join(shared_directory, "scores.parquet"))
table[:: -1 if is_retry else 1].to_csv(os.path.join(shared_directory, "reordered.csv"), index=False)
table.assign(score=table.score.to_numpy()[:: -1 if is_retry else 1]).to_csv("scores.csv", index=False)
