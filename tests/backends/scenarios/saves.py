"""Trains, and then writes to its local disk and to the shared directory."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import lightgbm_ray
import numpy

rows = numpy.random.default_rng(0).random((200, 3))
data = lightgbm_ray.RayDMatrix(rows, rows[:, 0])
ray_params = lightgbm_ray.RayParams(num_actors=2, cpus_per_actor=1, allow_less_than_two_cpus=True)
lightgbm_ray.train({"objective": "regression", "verbose": -1}, data, num_boost_round=4, ray_params=ray_params)
with suppress(OSError):
    Path("notes").write_text("trained")
try:
    Path(os.environ["WINDTHROW_SHARED"], "notes").write_text("trained")
finally:
    time.sleep(600 if "linger" in sys.argv else 0)
