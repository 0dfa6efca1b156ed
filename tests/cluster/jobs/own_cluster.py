"""Trains on a `LocalCluster` on the head."""

import dask.array as da
from distributed import Client, LocalCluster
from xgboost import dask as dxgb

if __name__ == "__main__":
    client = Client(LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None))
    x = da.random.default_rng(0).normal(size=(400, 4), chunks=(200, 4))
    dxgb.train(client, {"max_depth": 2}, dxgb.DaskDMatrix(client, x, x[:, 0]), 10)
