"""Prunes one training, ends another with a restart, terminates a child's, finishes one, and leaves one running."""

import contextlib
import multiprocessing
import os
import threading
import time
from pathlib import Path

import dask.array as da
import lightgbm
import numpy as np
import xgboost
from distributed import Client
from xgboost import dask as dxgb

SHARED_DIRECTORY = Path(os.environ["WINDTHROW_SHARED"])


class PrunedError(Exception):
    pass


class PruneCallback(xgboost.callback.TrainingCallback):
    def after_iteration(self, model, epoch, evals_log):
        if epoch == 12:
            raise PrunedError(f"at round {epoch}")


class SleepCallback(xgboost.callback.TrainingCallback):
    def after_iteration(self, model, epoch, evals_log):
        (SHARED_DIRECTORY / "crawling").touch()
        time.sleep(0.2)


def train_distributed(depth, rounds, *callbacks):
    x = da.random.default_rng(0).normal(size=(1000, 4), chunks=(250, 4))
    with contextlib.suppress(BaseException if callbacks else ()):
        dxgb.train(client, {"max_depth": depth}, dxgb.DaskDMatrix(client, x, x[:, 0]), rounds, callbacks=callbacks)


def train_locally(leaf_count):
    x = np.random.default_rng(0).normal(size=(500, 4))
    callbacks = [lambda _: SleepCallback().after_iteration(None, 0, {})]
    lightgbm.train({"num_leaves": leaf_count, "verbose": -1}, lightgbm.Dataset(x, x[:, 0]), 10_000, callbacks=callbacks)


def wait_for_training():
    while not (SHARED_DIRECTORY / "crawling").exists():
        time.sleep(0.05)


if __name__ == "__main__":
    client = Client()
    client.wait_for_workers(2)
    train_distributed(2, 30, PruneCallback())

    threading.Thread(target=train_distributed, args=(3, 10_000, SleepCallback()), daemon=True).start()
    wait_for_training()
    client.restart()
    (SHARED_DIRECTORY / "crawling").unlink()

    child = multiprocessing.get_context("spawn").Process(target=train_locally, args=(4,))
    child.start()
    wait_for_training()
    child.terminate()
    child.join()
    (SHARED_DIRECTORY / "crawling").unlink()

    train_distributed(4, 10)
    unfinished_future = client.submit(train_locally, 8)
    wait_for_training()
