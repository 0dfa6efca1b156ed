"""Healthy: each worker trains one region's own model in a plain task. Dask runs a lost task again elsewhere."""

import socket
import time

import lightgbm
from common import OUTPUT_DIRECTORY, generate_amounts
from on_dask import client, wait_for_workers


def pause_halfway(env):
    if env.iteration == 6:
        print(socket.gethostname(), "is half way", flush=True)
        time.sleep(3)  # simulates a long training: a fault cannot hold one that is not distributed


def fit_model(x, y):
    return lightgbm.LGBMRegressor(n_estimators=12, n_jobs=1, verbose=-1).fit(x, y, callbacks=[pause_halfway])


futures = [
    client.submit(fit_model, *generate_amounts(region, 400 + 300 * region), workers=[worker], allow_other_workers=True)
    for region, worker in enumerate(wait_for_workers())
]
for region, model in enumerate(client.gather(futures)):
    model.booster_.save_model(OUTPUT_DIRECTORY / f"region-{region}.txt")
