"""Two lightgbm.dask fits that submit their tasks in opposite orders. The argument is the concurrency."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlparse

import lightgbm
from distributed import Client
from shards import generate_rows, scatter_shards

concurrency = int(sys.argv[1])
barrier, thread_state = threading.Barrier(concurrency), threading.local()


class LockstepClient(Client):
    """Makes the race deterministic: the fits submit in lockstep, each in its own worker order."""

    def who_has(self, futures):
        locations = super().who_has(futures)
        return dict(sorted(locations.items(), key=lambda item: thread_state.order.index(item[1][0])))

    def submit(self, *args, **kwargs):
        barrier.wait()
        future = super().submit(*args, **kwargs)
        time.sleep(1)
        return future


def fit_model(order, port, data):
    thread_state.order = order
    # The first task is the last rank, which only listens. A first rank would stop connecting after 2 minutes.
    machines = ",".join(f"{urlparse(worker).hostname}:{port}" for worker in reversed(order))
    lightgbm.DaskLGBMRegressor(n_estimators=5, machines=machines, client=client).fit(*data)


client = LockstepClient()
workers = sorted(client.nthreads())
datasets = [scatter_shards(client, [generate_rows(seed), generate_rows(seed + 1)]) for seed in (0, 2)]
with ThreadPoolExecutor(concurrency) as pool:
    list(pool.map(fit_model, [workers, workers[::-1]], [12400, 12401], datasets))
