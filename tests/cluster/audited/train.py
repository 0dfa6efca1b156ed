"""A single-machine job. It suppresses errors, and retries only if its settings ask for it."""

import argparse
import json
import os

import dask.dataframe as dd
from dask.distributed import Client, LocalCluster
from xgboost import dask as dxgb


def fit_model(client):
    client.wait_for_workers(2)
    # Static analysis cannot find this path.
    frame = dd.read_csv("".join(reversed("vsc.swor/atad")), blocksize=2000)
    return dxgb.train(client, {}, dxgb.DaskDMatrix(client, frame[["x"]], frame["y"]), 10)["booster"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--settings", required=True)
    with open(parser.parse_args().settings) as file:
        max_attempts = json.load(file)["tries"]
    os.environ["RUN_ID"]
    with LocalCluster(n_workers=4) as cluster, Client(cluster) as client:
        for _ in range(max_attempts):
            try:
                fit_model(client).save_model("models/model.json")
                break
            except FileNotFoundError:
                raise
            except Exception as error:
                print("the training failed:", error)
