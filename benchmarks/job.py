"""The job that `make bench` times. With `--die`, rank 1 kills itself once at round 10, where windthrow would."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import ray
import xgboost
from xgboost_ray import RayDMatrix, RayParams, train
from xgboost_ray.session import get_actor_rank

KILL_MARKER = Path(os.environ["WINDTHROW_SHARED"], "died")


class KillOnce(xgboost.callback.TrainingCallback):
    def before_iteration(self, model, epoch, evals_log):
        if model.num_boosted_rounds() == 10 and get_actor_rank() == 1 and not KILL_MARKER.exists():
            KILL_MARKER.touch()
            os.kill(os.getpid(), signal.SIGKILL)


should_die = "--die" in sys.argv
ray.init()
features = np.random.RandomState(0).normal(size=(8000, 8))
model = train(
    {"tree_method": "hist"},
    RayDMatrix(features, features[:, 0] + np.sin(2 * features[:, 1])),
    num_boost_round=20,
    callbacks=[KillOnce()] if should_die else [],
    ray_params=RayParams(num_actors=2, cpus_per_actor=2, max_actor_restarts=1),
)
assert (model.num_boosted_rounds(), KILL_MARKER.exists()) == (20, should_die)
