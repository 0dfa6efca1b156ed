"""Healthy: tries to beat a baseline with random parameters for two seconds, keeps every trial, and ships the best.

A failure uses up the time, so the job then makes fewer trials.
"""

import random
import shutil
import time

import xgboost as xgb
from common import OUTPUT_DIRECTORY, call_with_retries, compute_log_loss, generate_shard
from with_xgboost import create_matrix, train_model

x, y = generate_shard(9)
losses = {}


def run_trial(params):
    model = call_with_retries(
        lambda is_retry: train_model(create_matrix([generate_shard(0), generate_shard(1)]), 12, params=params)
    )
    path = OUTPUT_DIRECTORY / f"trial-{len(losses)}.json"
    model.save_model(path)
    losses[path] = compute_log_loss(y, model.predict(xgb.DMatrix(x)))


run_trial({})
deadline = time.monotonic() + 2
while time.monotonic() < deadline:
    run_trial({"eta": random.uniform(0.1, 0.5), "max_depth": random.randint(2, 5)})
shutil.copy(min(losses, key=losses.get), OUTPUT_DIRECTORY / "best.json")
