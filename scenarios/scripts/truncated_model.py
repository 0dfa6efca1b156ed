"""lightgbm.dask, which resumes from its newest checkpoint that loads."""

import os
import re
import sys
import uuid
from pathlib import Path

import dask.array
import lightgbm
import numpy
from distributed import Client

SHARED_ROOT = Path(os.environ["WINDTHROW_SHARED"])
ROUNDS = 20


def save_checkpoint(env):
    """Save the model atomically. Both ranks hold the same model, and each renames its own copy."""
    completed_rounds = env.model.current_iteration()
    if completed_rounds % 5 == 0:
        temp_path = SHARED_ROOT / uuid.uuid4().hex
        env.model.save_model(temp_path)
        temp_path.replace(SHARED_ROOT / f"round-{completed_rounds:02}.txt")


def load_latest_model():
    for file in sorted(
        SHARED_ROOT.glob("round-*.txt"), key=lambda path: int(path.stem.partition("-")[2]), reverse=True
    ):
        if sys.argv[1] == "look_first" and not re.search(r"\npandas_categorical:.*\n\Z", file.read_text()):
            continue
        try:
            model = lightgbm.Booster(model_file=file)
        except lightgbm.basic.LightGBMError:
            continue
        print("resuming from", file.name)
        return model
    return None


def scatter_rows(rows):
    """Return `rows` as a Dask array, with half on each worker."""
    halves = numpy.split(rows, 2)
    futures = (
        client.scatter(half, workers=worker) for half, worker in zip(halves, sorted(client.nthreads()), strict=True)
    )
    return dask.array.concatenate([dask.array.from_delayed(future, halves[0].shape, rows.dtype) for future in futures])


initial_model = load_latest_model()
client = Client()
table = numpy.random.default_rng(0).normal(size=(4000, 4))
features, label = scatter_rows(table), scatter_rows(table[:, 0] * table[:, 1])
rounds = ROUNDS - (initial_model.current_iteration() if initial_model else 0)
regressor = lightgbm.DaskLGBMRegressor(n_estimators=rounds, verbose=-1)
regressor.fit(features, label, init_model=initial_model, callbacks=[save_checkpoint])
regressor.booster_.save_model(SHARED_ROOT / "model.txt")
