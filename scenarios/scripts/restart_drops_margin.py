"""lightgbm_ray learns what a known margin leaves unexplained. The argument is the rounds between checkpoints."""

import sys

import numpy as np
import pandas as pd
from lightgbm_ray import RayDMatrix, RayParams, train

features = np.random.RandomState(0).normal(size=(8000, 4))
margin = 5 + features[:, 0]
label = margin + np.sin(2 * features[:, 1])
model = train(
    {"objective": "regression"},
    RayDMatrix(features, label, base_margin=pd.Series(margin)),
    num_boost_round=30,
    ray_params=RayParams(num_actors=2, cpus_per_actor=2, max_actor_restarts=1, checkpoint_frequency=int(sys.argv[1])),
)
print("RMSE:", np.sqrt(np.mean((margin + model.booster_.predict(features) - label) ** 2)))
