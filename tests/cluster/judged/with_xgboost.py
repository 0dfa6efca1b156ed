"""Training through xgboost.dask or plain tasks, and checkpoints, for the XGBoost jobs on Dask."""

from threading import Thread

import xgboost as xgb
from distributed.comm import get_address_host
from on_dask import client, scatter_parts, scatter_shards
from xgboost import dask as dxgb
from xgboost.tracker import RabitTracker

PARAMS = {"objective": "binary:logistic", "max_depth": 3, "eta": 0.2, "nthread": 1}


def create_matrix(shards, **kwargs):
    return dxgb.DaskDMatrix(client, *scatter_shards(shards), **kwargs)


def train_model(data, rounds, initial_model=None, params=(), **kwargs):
    """Add `rounds` rounds to `initial_model`."""
    params = {**PARAMS, **dict(params)}
    return dxgb.train(client, params, data, rounds, xgb_model=initial_model, verbose_eval=False, **kwargs)["booster"]


def create_checkpointer(path, interval=5):
    """Return a callback that saves to `path` every `interval` rounds. `{}` in `path` is replaced by the round count."""

    class CheckpointCallback(xgb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            completed_rounds = model.num_boosted_rounds()
            if completed_rounds % interval == 0 and xgb.collective.get_rank() == 0:
                model.save_model(str(path).format(completed_rounds))
            return False

    return CheckpointCallback()


def load_checkpoint(path):
    """Return the model at `path` and its round count, or `(None, 0)`."""
    if not path.exists():
        return None, 0
    model = xgb.Booster(model_file=path)
    return model, model.num_boosted_rounds()


def run_in_collective(function, shards):
    """Call `function` with one shard's DMatrix on each worker, in one collective. Return rank 0's result."""
    parts = scatter_parts(shards)
    tracker = RabitTracker(len(shards), get_address_host(client.scheduler_info()["address"]), sortby="task")
    tracker.start()
    Thread(target=tracker.wait_for, daemon=True).start()
    worker_args = tracker.worker_args()

    def run_rank(rank, part):
        with xgb.collective.CommunicatorContext(**worker_args, dmlc_task_id=str(rank)):
            return function(xgb.DMatrix(*part, nthread=1))

    return client.gather([client.submit(run_rank, rank, part, pure=False) for rank, part in enumerate(parts)])[0]
