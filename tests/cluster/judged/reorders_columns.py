"""Broken: a resume takes the columns in sorted order, so the checkpoint's trees and the new ones disagree on them."""

import lightgbm
import ray.train
from common import generate_amounts
from on_ray_train import load_checkpoint, report_checkpoint, run_trainer
from ray.train.lightgbm import LightGBMTrainer, get_network_params

COLUMNS = ["age", "basket", "clicks", "days", "stock", "price"]


def save_checkpoint(env):
    if env.iteration % 3 == 2:
        report_checkpoint(env.model, "model.txt")


def train_model():
    x, y = generate_amounts(ray.train.get_context().get_world_rank())
    initial_model = load_checkpoint(lightgbm.Booster, "model.txt")
    if initial_model:
        x = x[:, [COLUMNS.index(name) for name in sorted(initial_model.feature_name())]]
    params = {"tree_learner": "data", "pre_partition": True, "num_threads": 1, "verbose": -1, **get_network_params()}
    remaining_rounds = 12 - (initial_model.current_iteration() if initial_model else 0)
    lightgbm.train(
        params,
        lightgbm.Dataset(x, y, feature_name=COLUMNS),
        remaining_rounds,
        init_model=initial_model,
        callbacks=[save_checkpoint],
    )


run_trainer(LightGBMTrainer, train_model)
