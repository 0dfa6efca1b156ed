"""Trains on a worker, and allocates 3 GB at round 3."""

import ray


@ray.remote(max_retries=0)
def train():
    import lightgbm
    import numpy as np

    def allocate_memory(env):
        if env.iteration == 3:
            np.ones(3_000_000_000, dtype="uint8")

    rows = np.random.default_rng(0).normal(size=(500, 4))
    lightgbm.train({"verbose": -1}, lightgbm.Dataset(rows, rows[:, 0]), 10, callbacks=[allocate_memory])


ray.init()
ray.get(train.remote())
