"""LightGBM under Ray Train, with early stopping. With `sharded`, each worker evaluates only its own shard."""

import sys
import time

import lightgbm
import numpy as np
import ray.train
from ray.train.lightgbm import LightGBMTrainer, get_network_params

WORKER_COUNT = 2


def generate_rows(seed, row_count, has_drift=False):
    rng = np.random.RandomState(seed)
    features = rng.normal(size=(row_count, 8))
    label = features[:, 0] + np.sin(2 * features[:, 1]) + rng.normal(scale=0.3, size=row_count)
    # Distribution drift: the better the model fits the other rows, the worse it does on these.
    return features, -label if has_drift else label


def train_model(config):
    rank = ray.train.get_context().get_world_rank()
    shards = [generate_rows(100, 4000), generate_rows(101, 400, has_drift=True)]
    valid_shards = [shards[rank]] if config["validation"] == "sharded" else shards
    model = lightgbm.train(
        {"objective": "regression", "tree_learner": "data", "verbose": -1, **get_network_params()},
        lightgbm.Dataset(*generate_rows(rank, 4000)),
        num_boost_round=200,
        valid_sets=[lightgbm.Dataset(*map(np.concatenate, zip(*valid_shards)))],
        callbacks=[lightgbm.early_stopping(10)],
        keep_training_booster=True,
    )
    # Simulates saving the model. A worker that exits with its peer's next message unread resets the connection. One
    # that exits sooner closes it cleanly, and then the peer spins forever: see clean_close_spins.
    time.sleep(3)
    model.free_network()
    print(f"rank {rank} stopped, with its best at round {model.best_iteration}")


LightGBMTrainer(
    train_model,
    train_loop_config={"validation": sys.argv[1]},
    scaling_config=ray.train.ScalingConfig(num_workers=WORKER_COUNT, resources_per_worker={"CPU": 2}),
).fit()
