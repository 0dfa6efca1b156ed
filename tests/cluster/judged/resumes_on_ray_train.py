"""Ray Train with XGBoost, where a resume takes a separate code path. The run's directory name has a timestamp.

Healthy, with a hazard: that path has no callback, so checkpoints stop until the final one.
Broken: that path also selects its shard by local rank, which is 0 on both nodes. So both load the first shard.
"""

import ray.train
import xgboost as xgb
from common import IS_BROKEN, generate_shard
from on_ray_train import load_checkpoint, report_checkpoint, run_trainer
from ray.train.xgboost import XGBoostTrainer

PARAMS = {"objective": "binary:logistic", "max_depth": 3, "nthread": 1}


class CheckpointCallback(xgb.callback.TrainingCallback):
    def after_iteration(self, model, epoch, evals_log):
        if epoch % 3 == 2:
            report_checkpoint(model, "model.ubj")
        return False


def train_model():
    context = ray.train.get_context()
    initial_model = load_checkpoint(xgb.Booster, "model.ubj")
    if initial_model is None:
        model = xgb.train(
            PARAMS, xgb.DMatrix(*generate_shard(context.get_world_rank())), 20, callbacks=[CheckpointCallback()]
        )
    else:
        matrix = xgb.DMatrix(*generate_shard(context.get_local_rank() if IS_BROKEN else context.get_world_rank()))
        model = xgb.train(PARAMS, matrix, 20 - initial_model.num_boosted_rounds(), xgb_model=initial_model)
    report_checkpoint(model, "model.ubj")


run_trainer(XGBoostTrainer, train_model)
