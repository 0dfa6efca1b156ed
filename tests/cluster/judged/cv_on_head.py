"""Healthy: `lightgbm.cv` on the head, with unseeded folds, picks the rounds. Then lightgbm_ray trains that many."""

import random

import lightgbm
from common import OUTPUT_DIRECTORY, generate_shard
from lightgbm_ray import RayDMatrix, RayParams, train

params = {"objective": "binary", "learning_rate": 0.4, "num_leaves": 8, "num_threads": 2, "verbose": -1}
x, y = generate_shard(0, 1000)
callbacks = [lightgbm.early_stopping(3)]
losses = lightgbm.cv(params, lightgbm.Dataset(x, y), 20, nfold=3, seed=random.randrange(10**6), callbacks=callbacks)
rounds = len(losses["valid binary_logloss-mean"])
ray_params = RayParams(num_actors=2, cpus_per_actor=2, max_actor_restarts=1)
train(params, RayDMatrix(x, y), num_boost_round=rounds, ray_params=ray_params).booster_.save_model(
    OUTPUT_DIRECTORY / "model.txt"
)
