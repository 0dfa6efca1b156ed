"""Kills one training, cancels another, finishes a third and leaves a fourth running, all on worker-0."""

import os
import time
from pathlib import Path

import numpy as np
import ray
import xgboost

SHARED_DIRECTORY = Path(os.environ["WINDTHROW_SHARED"])


class SleepCallback(xgboost.callback.TrainingCallback):
    def __init__(self, name):
        self.name = name

    def after_iteration(self, model, epoch, evals_log):
        (SHARED_DIRECTORY / self.name).touch()
        time.sleep(0.2)


def train_model(depth, rounds=10_000):
    x = np.random.RandomState(0).normal(size=(500, 4))
    xgboost.train({"max_depth": depth}, xgboost.DMatrix(x, x[:, 0]), rounds, callbacks=[SleepCallback(str(depth))])


@ray.remote
class Trainer:
    def run_training(self, depth):
        train_model(depth)


def wait_for_marker(name):
    while not (SHARED_DIRECTORY / name).exists():
        time.sleep(0.05)


ray.init()
node_id = next(node["NodeID"] for node in ray.nodes() if node["NodeManagerHostname"] == "worker-0")
placement = {"scheduling_strategy": ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node_id, soft=False)}
task = ray.remote(train_model).options(**placement)

actor = Trainer.options(**placement).remote()
actor.run_training.remote(1)
wait_for_marker("1")
ray.kill(actor)

cancelled_ref = task.remote(2)
wait_for_marker("2")
ray.cancel(cancelled_ref)

print("the poor ones are stopped")
unfinished_ref = task.remote(3)
wait_for_marker("3")
ray.get(task.remote(4, 10))
