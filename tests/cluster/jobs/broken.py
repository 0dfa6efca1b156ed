"""Broken jobs that exit 0. The argument selects the defect."""

import contextlib
import os
import sys

import numpy as np
import ray
import xgboost
import xgboost_ray

x = np.random.RandomState(0).normal(size=(2000, 6))
checkpoint_path = os.path.join(os.environ["WINDTHROW_SHARED"], "model.json")


class CheckpointCallback(xgboost.callback.TrainingCallback):
    def after_iteration(self, model, epoch, evals_log):
        if epoch == 4 and xgboost.collective.get_rank() == 0:
            model.save_model(checkpoint_path)


def train_model(rounds, **kwargs):
    ray_params = xgboost_ray.RayParams(num_actors=2, cpus_per_actor=1)
    xgboost_ray.train(
        {},
        xgboost_ray.RayDMatrix(x, x[:, 0]),
        rounds,
        callbacks=[CheckpointCallback()],
        ray_params=ray_params,
        **kwargs,
    )


ray.init()
if sys.argv[1] == "swallows":
    with contextlib.suppress(RuntimeError):
        train_model(20)
else:
    try:
        train_model(20)
    except RuntimeError:
        train_model(20, xgb_model=xgboost.Booster(model_file=checkpoint_path))
