"""Written for a laptop."""

import numpy as np
import ray
from xgboost_ray import RayDMatrix, RayParams, train

ray.init(num_cpus=4, object_store_memory=10**8)
features = np.random.RandomState(0).normal(size=(400, 4))
train({}, RayDMatrix(features, features[:, 0]), 6, ray_params=RayParams(num_actors=2, cpus_per_actor=2))
