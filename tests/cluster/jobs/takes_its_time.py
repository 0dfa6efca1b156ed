"""xgboost.dask jobs that sleep, run slowly or hang. The argument names the function to call."""

import asyncio
import subprocess
import sys
import threading
import time

import dask.array
import xgboost
import xgboost.dask
from distributed import Client

WAIT_SECONDS = 7
client = Client()


class RoundCallback(xgboost.callback.TrainingCallback):
    def __init__(self, round_index, action):
        self.round_index, self.action = round_index, action

    def after_iteration(self, model, epoch, log):
        if epoch == self.round_index:
            self.action()
        return False


def train_model(*callbacks, rounds=20, **kwargs):
    client.wait_for_workers(2)
    features = dask.array.random.RandomState(0).normal(size=(2000, 4), chunks=(1000, 4))
    pairs = zip(features.blocks, client.nthreads())  # noqa: B905
    parts = [client.scatter(part.compute(), workers=[worker]) for part, worker in pairs]
    features = dask.array.concatenate([dask.array.from_delayed(part, (1000, 4), float) for part in parts])
    matrix = xgboost.dask.DaskDMatrix(client, features[:, 1:], features[:, 0] + features[:, 1])
    xgboost.dask.train(client, {"nthread": 1}, matrix, rounds, callbacks=list(callbacks), **kwargs)


def call_with_retries(function, backoff):
    while True:
        try:
            return function()
        except Exception as error:
            print("retrying after", type(error).__name__)
            backoff()


def burn_cpu():
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        sum(range(10_000))


def sleep_repeatedly():
    for _ in range(4 * WAIT_SECONDS):
        time.sleep(0.5)


def restrict_to_rank_0(action):
    return lambda: xgboost.collective.get_rank() or action()


def raise_error():
    raise ValueError("this round is cursed")


def run_healthy():
    threading.Event().wait(WAIT_SECONDS)
    asyncio.run(asyncio.sleep(WAIT_SECONDS))
    subprocess.run(["sleep", str(WAIT_SECONDS)], check=True)
    client.submit(lambda: time.sleep(WAIT_SECONDS)).result()
    train_model(RoundCallback(3, restrict_to_rank_0(sleep_repeatedly)), RoundCallback(6, restrict_to_rank_0(burn_cpu)))


def retry_with_backoff():
    call_with_retries(train_model, lambda: time.sleep(30))


def retry_immediately():
    call_with_retries(train_model, lambda: None)


def monitor_training():
    threading.Thread(target=lambda: time.sleep(3600), daemon=True).start()
    config = xgboost.collective.Config(timeout=900)
    thread = threading.Thread(target=train_model, kwargs={"coll_cfg": config})
    thread.start()
    while thread.is_alive():
        time.sleep(2)


def retry_forever():
    call_with_retries(lambda: train_model(RoundCallback(1, raise_error), rounds=3), lambda: None)


globals()[sys.argv[1]]()
