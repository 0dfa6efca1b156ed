"""Broken: each of three workers keeps its checkpoint in memory, so a restarted one has only the first model.

Its gradients are then those of round 1, and corrupt every rank's trees. Rank 0's model has the correct round count.
"""

import xgboost as xgb
from common import OUTPUT_DIRECTORY, call_with_retries, generate_shard
from distributed import get_worker
from with_xgboost import PARAMS, run_in_collective

first_model = xgb.train(PARAMS, xgb.DMatrix(*generate_shard(9)), 1).save_raw()


class MemoryCheckpointCallback(xgb.callback.TrainingCallback):
    def after_iteration(self, model, epoch, evals_log):
        if model.num_boosted_rounds() % 5 == 0:
            get_worker().kept_model = model.save_raw()
        return False


def fit_model(matrix):
    checkpoint = getattr(get_worker(), "kept_model", first_model)
    completed_rounds = xgb.collective.broadcast(xgb.Booster(model_file=checkpoint).num_boosted_rounds(), 0)
    return xgb.train(
        PARAMS, matrix, 14 - completed_rounds, xgb_model=checkpoint, callbacks=[MemoryCheckpointCallback()]
    )


call_with_retries(
    lambda is_retry: run_in_collective(fit_model, [generate_shard(0), generate_shard(1), generate_shard(2)])
).save_model(OUTPUT_DIRECTORY / "model.json")
