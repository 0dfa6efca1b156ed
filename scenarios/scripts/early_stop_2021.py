"""lightgbm_ray as it was reported: four actors, Parquet shards, three validation sets, early_stopping_rounds=10."""

import os
import sys
import time

import numpy as np
import pandas as pd
import ray
from lightgbm_ray import RayDMatrix, RayFileType, RayParams, train

ACTOR_COUNT = 4
case = sys.argv[1]


def generate_rows(seed, row_count, has_drift=False):
    rng = np.random.RandomState(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 8)), columns=list("abcdefgh"))
    label = frame.a + np.sin(2 * frame.b) + rng.normal(scale=0.3, size=row_count)
    # Distribution drift: the better the model fits the other rows, the worse it does on these.
    return frame.assign(label=-label if has_drift else label)


def write_matrix(name, shards):
    paths = [os.path.join(os.environ["WINDTHROW_SHARED"], f"{name}-{index}.parquet") for index in range(ACTOR_COUNT)]
    for path, shard in zip(paths, shards):
        shard.to_parquet(path)
    return RayDMatrix(paths, label="label", filetype=RayFileType.PARQUET)


def create_valid_matrix(index):
    shards = [
        generate_rows(100 * index + actor, 1000, has_drift=actor == ACTOR_COUNT - 1) for actor in range(ACTOR_COUNT)
    ]
    return write_matrix(f"valid{index}", [pd.concat(shards)] * ACTOR_COUNT if case == "whole" else shards)


def delay_worker(env):
    """Delay the worker with the drifted shard, so that its peers' next messages are unread when it exits.

    That resets their connections. If it were the fastest, it would close them cleanly, and they would spin forever.
    """
    if case == "sharded" and env.iteration == 10 and env.evaluation_result_list[0][2] > 2:
        time.sleep(3)


delay_worker.order = 0
ray.init()
train(
    {"objective": "regression", "metric": "l2"},
    write_matrix("train", [generate_rows(actor, 4000) for actor in range(ACTOR_COUNT)]),
    num_boost_round=60,
    evals=[(create_valid_matrix(index), f"valid{index}") for index in (1, 2, 3)],
    early_stopping_rounds=10,
    callbacks=[delay_worker],
    ray_params=RayParams(num_actors=ACTOR_COUNT, cpus_per_actor=2),
)
