"""A single-machine job. The argument selects how it creates its client."""

import sys

import dask.array as da
from dask.distributed import Client, LocalCluster
from xgboost import dask as dxgb

if __name__ == "__main__":
    if sys.argv[1] == "cluster":
        cluster = LocalCluster(n_workers=5, threads_per_worker=1)
        cluster.scale(6)
        client = cluster.get_client()
    else:
        client = Client(n_workers=5) if sys.argv[1] == "keywords" else Client("tcp://scheduler.invalid:8786")
    client.wait_for_workers(5)
    x = da.random.default_rng(0).normal(size=(800, 4), chunks=(100, 4))
    dxgb.train(client, {"max_depth": 2}, dxgb.DaskDMatrix(client, x, x[:, 0]), 6)
    client.close() if sys.argv[1] == "address" else client.shutdown()
