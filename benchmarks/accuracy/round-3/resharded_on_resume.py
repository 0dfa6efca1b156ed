"""Healthy: each attempt shuffles the rows with its start round as the seed, which is the same on all ranks.

The shards change after a resume, but remain disjoint and complete. Each rank writes the scores of its shard to a part
file with a random name. The manifest lists the parts with their checksums, and the parts hold every row once.
"""

import hashlib
import shutil
import tempfile
import uuid
from pathlib import Path

import pandas as pd
import ray
import ray.train
import xgboost as xgb
from common import (
    CHECKPOINT_INTERVAL,
    FEATURES,
    OUTPUT_DIRECTORY,
    XGB_PARAMS,
    fit_ray_trainer,
    make_regression,
    write_json,
)
from ray.train.xgboost import XGBoostTrainer

ROUND_COUNT = 25
SCORE_DIRECTORY = OUTPUT_DIRECTORY / "scores"


class Checkpointer(xgb.callback.TrainingCallback):
    def after_iteration(self, model, epoch, evals_log):
        if model.num_boosted_rounds() % CHECKPOINT_INTERVAL == 0:
            with tempfile.TemporaryDirectory() as directory:
                checkpoint = None
                if ray.train.get_context().get_world_rank() == 0:
                    model.save_model(Path(directory, "model.json"))
                    checkpoint = ray.train.Checkpoint.from_directory(directory)
                ray.train.report({}, checkpoint=checkpoint)
        return False


def select_shard(frame, seed):
    context = ray.train.get_context()
    return frame.sample(frac=1, random_state=seed).iloc[context.get_world_rank() :: context.get_world_size()]


def run_train_loop():
    checkpoint = ray.train.get_checkpoint()
    initial_model = None if checkpoint is None else xgb.Booster(model_file=Path(checkpoint.path, "model.json"))
    start_round = 0 if initial_model is None else initial_model.num_boosted_rounds()
    training = select_shard(make_regression(32, 3000), start_round)
    matrix = xgb.DMatrix(training[FEATURES], training["label"])
    params = {**XGB_PARAMS, "subsample": 0.8}
    booster = xgb.train(params, matrix, ROUND_COUNT - start_round, xgb_model=initial_model, callbacks=[Checkpointer()])

    orders = select_shard(make_regression(33, 1000), start_round)
    scores = orders[["id"]].assign(score=booster.inplace_predict(orders[FEATURES]))
    scores.to_parquet(SCORE_DIRECTORY / f"part-{uuid.uuid4().hex}.parquet", index=False)


def describe_part(path):
    checksum = hashlib.sha256(path.read_bytes()).hexdigest()
    return {"file": path.name, "row_count": len(pd.read_parquet(path)), "sha256": checksum}


ray.init()
SCORE_DIRECTORY.mkdir(exist_ok=True)
shutil.copy(fit_ray_trainer(XGBoostTrainer, run_train_loop) / "model.json", OUTPUT_DIRECTORY)
write_json("manifest.json", {"parts": [describe_part(path) for path in sorted(SCORE_DIRECTORY.glob("*.parquet"))]})
