"""xgboost.dask, with retries and plain checkpoints. Each argument adds a defect. `resumable.py` has the remedies."""

import os
import sys
import traceback
from pathlib import Path

import dask.array
import xgboost.dask
from distributed import Client

SHARED_DIRECTORY = Path(os.environ["WINDTHROW_SHARED"])
ROUNDS, MAX_ATTEMPTS, DEFECTS = 22, 3, sys.argv[1:]


class CheckpointCallback(xgboost.callback.TrainingCallback):
    def after_iteration(self, model, epoch, evals_log):
        completed_rounds = model.num_boosted_rounds()
        if completed_rounds % 5 == 0 and xgboost.collective.get_rank() == 0:
            file = SHARED_DIRECTORY / f"round-{completed_rounds:02}.ubj"
            temp_path = file if "saves_in_place" in DEFECTS else SHARED_DIRECTORY / "partial.ubj"
            model.save_model(temp_path)
            temp_path.replace(file)


def load_latest_model():
    files = sorted(SHARED_DIRECTORY.glob("round-*.ubj"), key=lambda path: int(path.stem.partition("-")[2]))
    return xgboost.Booster(model_file=files[-1]) if files else None


def fit_model():
    client.wait_for_workers(2)
    features = dask.array.random.RandomState(0).normal(size=(4000, 4), chunks=(500, 4))
    matrix = xgboost.dask.DaskDMatrix(client, features, features[:, 0] * features[:, 1])
    initial_model = load_latest_model()
    remaining_rounds = ROUNDS - (initial_model.num_boosted_rounds() if initial_model else 0)
    config = xgboost.collective.Config(timeout=None if "waits_30_minutes" in DEFECTS else 10)
    return xgboost.dask.train(
        client, {}, matrix, remaining_rounds, xgb_model=initial_model, callbacks=[CheckpointCallback()], coll_cfg=config
    )


client = Client()
for attempt in range(1, MAX_ATTEMPTS + 1):
    try:
        model = fit_model()["booster"]
        break
    except Exception:
        if "swallows_the_error" in DEFECTS:
            traceback.print_exc()
            sys.exit()
        if attempt == MAX_ATTEMPTS:
            raise
(load_latest_model() if "ships_a_checkpoint" in DEFECTS else model).save_model(SHARED_DIRECTORY / "model.ubj")
