"""Misconfigured LightGBM under Ray Train. The argument selects the defect."""

import sys

import lightgbm
import numpy as np
import ray.train
from ray.train.lightgbm import LightGBMTrainer, get_network_params


def train_model(config):
    x = np.random.RandomState(ray.train.get_context().get_world_rank()).normal(size=(500, 4))
    network_params = {} if config["flaw"] == "no_network" else get_network_params()
    lightgbm.train({"objective": "regression", **network_params}, lightgbm.Dataset(x, x[:, 0]), 5)


scaling_config = ray.train.ScalingConfig(num_workers=9 if sys.argv[1] == "too_many_workers" else 2)
LightGBMTrainer(train_model, train_loop_config={"flaw": sys.argv[1]}, scaling_config=scaling_config).fit()
