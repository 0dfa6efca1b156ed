"""Two lightgbm.dask fits, one after the other."""

import sys
import time
from urllib.parse import urlparse

import lightgbm
from distributed import Client, get_worker
from shards import generate_rows, scatter_shards

client = Client()
workers = sorted(client.nthreads())
machines = ",".join(f"{urlparse(worker).hostname}:12400" for worker in workers)
network_params = {"machines": machines} if sys.argv[1] == "listed" else {}


def delay_first_worker(env):
    """Make the first machine in the list, which connects to the second, the last to close."""
    if env.iteration == env.end_iteration - 1 and get_worker().address == workers[0]:
        time.sleep(2)


data = scatter_shards(client, [generate_rows(0), generate_rows(1)])
for fit_number in (1, 2):
    lightgbm.DaskLGBMRegressor(n_estimators=5 * fit_number, **network_params).fit(*data, callbacks=[delay_first_worker])
    print(f"fit {fit_number} is done", flush=True)
