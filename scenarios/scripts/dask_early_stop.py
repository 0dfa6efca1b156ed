"""lightgbm.dask with early stopping. With `sharded`, each worker evaluates only its own validation shard."""

import sys
import time

import dask.array
import lightgbm
import numpy as np
from distributed import Client, wait

validation, slow_worker = sys.argv[1:]
client = Client()


def generate_rows(seed, row_count, has_drift=False):
    rng = np.random.RandomState(seed)
    features = rng.normal(size=(row_count, 8))
    label = features[:, 0] + np.sin(2 * features[:, 1]) + rng.normal(scale=0.3, size=row_count)
    # Distribution drift: the better the model fits the other rows, the worse it does on these.
    return features, -label if has_drift else label


def scatter_shards(shards):
    """Return the features and the labels as Dask arrays, with one of `shards` on each worker."""

    def scatter_chunk(part, worker):
        future = client.scatter(part, workers=[worker], hash=False)
        wait(future)
        return dask.array.from_delayed(future, part.shape, part.dtype)

    workers = sorted(client.nthreads())
    return tuple(dask.array.concatenate(list(map(scatter_chunk, parts, workers))) for parts in zip(*shards))


def delay_worker(env):
    will_stop = env.evaluation_result_list[0][2] > 2
    if env.iteration == 10 and slow_worker == ("stopper" if will_stop else "peer"):
        time.sleep(3)


delay_worker.order = 0
shards = [generate_rows(100, 4000), generate_rows(101, 400, has_drift=True)]
full_set = tuple(map(np.concatenate, zip(*shards)))
lightgbm.DaskLGBMRegressor(n_estimators=200, client=client).fit(
    *scatter_shards([generate_rows(0, 4000), generate_rows(1, 4000)]),
    eval_set=[scatter_shards(shards if validation == "sharded" else [full_set, full_set])],
    callbacks=[delay_worker, lightgbm.early_stopping(10)],
)
