"""Broken: lightgbm_ray counts a warm start's rounds as done when it restarts, and so loses 8 of them.

A few rounds also grow no tree, because they draw only useless columns. That does not explain the loss.
"""

import lightgbm
from common import OUTPUT_DIRECTORY, generate_amounts
from lightgbm_ray import RayDMatrix, RayParams, train

params = {"objective": "regression", "learning_rate": 0.03, "num_leaves": 4, "num_threads": 2, "verbose": -1}
warm_model = lightgbm.train(params, lightgbm.Dataset(*generate_amounts(9)), 8)
params.update(feature_fraction=0.67, min_gain_to_split=60)
ray_params = RayParams(num_actors=2, cpus_per_actor=2, max_actor_restarts=1, checkpoint_frequency=1)
model = train(
    params, RayDMatrix(*generate_amounts(0, 1000)), num_boost_round=20, init_model=warm_model, ray_params=ray_params
)
model.booster_.save_model(OUTPUT_DIRECTORY / "model.txt")
