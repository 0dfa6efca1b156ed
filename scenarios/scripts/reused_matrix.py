"""xgboost_ray trains on a Ray Dataset, then scores it through the `same` matrix or a `new` one."""

import sys

import numpy as np
import pandas as pd
import ray
from xgboost_ray import RayDMatrix, RayParams, predict, train

frame = pd.DataFrame(np.random.RandomState(0).normal(size=(800, 4))).add_prefix("x")
frame["label"] = frame.sum(axis=1)
dataset = ray.data.from_pandas([frame[:400], frame[400:]])
ray_params = RayParams(num_actors=2, cpus_per_actor=1)
matrix = RayDMatrix(dataset, label="label")
model = train({}, matrix, 10, ray_params=ray_params)
if sys.argv[1] == "new":
    matrix = RayDMatrix(dataset, label="label", distributed=False)
print(f"scored {len(predict(model, matrix, ray_params=ray_params))} rows")
