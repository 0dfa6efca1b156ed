"""Trains the same seeded model twice with xgboost_ray, and keeps the predictions of both."""

import os
import sys

import numpy as np
import xgboost
from xgboost_ray import RayDMatrix, RayParams, train


class ReseedCallback(xgboost.callback.TrainingCallback):
    def before_iteration(self, model, epoch, evals_log):
        model.set_param("seed", 1 + model.num_boosted_rounds())


features = np.random.RandomState(0).normal(size=(8000, 8))
label = features[:, 0] + np.sin(2 * features[:, 1])
for name in ("first", "second"):
    model = train(
        {"tree_method": "hist", "subsample": 0.5, "seed": 1},
        RayDMatrix(features, label),
        num_boost_round=20,
        callbacks=[ReseedCallback()] if sys.argv[1] == "each_round" else [],
        ray_params=RayParams(num_actors=2, cpus_per_actor=2, max_actor_restarts=1),
    )
    np.save(os.path.join(os.environ["WINDTHROW_SHARED"], name), model.predict(xgboost.DMatrix(features)))
