"""Healthy: it uses Ray Train's workers to train one model for each shop, on purpose, and saves them all."""

import lightgbm
import ray.train
from common import OUTPUT_DIRECTORY, generate_amounts
from on_ray_train import run_trainer
from ray.train.lightgbm import LightGBMTrainer


def train_shop_model():
    shop = ray.train.get_context().get_world_rank()
    model = lightgbm.train({"num_threads": 1, "verbose": -1}, lightgbm.Dataset(*generate_amounts(shop)), 12)
    model.save_model(OUTPUT_DIRECTORY / f"shop-{shop}.txt")


run_trainer(LightGBMTrainer, train_shop_model)
